# Set ETHEREUM_RPC_URL and POLYGON_RPC_URL, in the shell or in .env, and run `docker compose up --build`.

x-database: &database
  DB_HOST: postgres
  DB_PORT: "5432"
  DB_USER: postgres
  DB_PASS: ${DB_PASS:-postgres}
  DB_DATABASE: postgres

x-ready: &ready
  test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://127.0.0.1:3000/ready"]
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 60s

services:
  # It publishes no port. For a SQL prompt: docker compose exec postgres psql -U postgres
  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_PASSWORD: ${DB_PASS:-postgres}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on the socket alone.
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "postgres"]
      interval: 5s
      timeout: 5s
      retries: 10
    restart: unless-stopped

  node-ethereum:
    build: .
    command:
      - node
      - -f=project-ethereum.yaml
      - --multi-chain
      - --db-schema=multi-transfers
      - --port=3000
    environment:
      <<: *database
      ETHEREUM_RPC_URL: ${ETHEREUM_RPC_URL:?Set it to the URL of an archive node}
      ETHEREUM_START_BLOCK: ${ETHEREUM_START_BLOCK:-}
    volumes:
      - chain-cache:/app/.chainloom
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck: *ready
    restart: unless-stopped

  node-polygon:
    build: .
    command:
      - node
      - -f=project-polygon.yaml
      - --multi-chain
      - --db-schema=multi-transfers
      - --port=3000
    environment:
      <<: *database
      POLYGON_RPC_URL: ${POLYGON_RPC_URL:?Set it to the URL of an archive node}
      POLYGON_START_BLOCK: ${POLYGON_START_BLOCK:-}
    volumes:
      - chain-cache:/app/.chainloom
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck: *ready
    restart: unless-stopped

  query:
    build: .
    command:
      - query
      - --name=multi-transfers
      - --port=3000
      - --playground
    environment: *database
    ports:
      # Leave out the address to serve other machines too.
      - 127.0.0.1:${PORT:-3000}:3000
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck: *ready
    restart: unless-stopped

  # An RPC proxy, started by `docker compose --profile erpc up`. erpc.yaml says how to send the nodes through it.
  erpc:
    profiles: [erpc]
    image: ghcr.io/erpc/erpc:0.1.2
    environment:
      # eRPC does not start with an empty URL. With a host that cannot exist, it still serves the other chain.
      ETHEREUM_UPSTREAM_URL: ${ETHEREUM_UPSTREAM_URL:-http://ethereum-upstream-url-is-not-set.invalid}
      POLYGON_UPSTREAM_URL: ${POLYGON_UPSTREAM_URL:-http://polygon-upstream-url-is-not-set.invalid}
    volumes:
      - ./erpc.yaml:/erpc.yaml:ro
    restart: unless-stopped

volumes:
  postgres:
  chain-cache:
