# The image comes from `docker build -t chainloom .` in Chainloom's repository.
# Here, run `chainloom codegen && chainloom build`, then `docker compose up`.

x-chainloom: &chainloom
  image: ${CHAINLOOM_IMAGE:-chainloom}
  depends_on:
    postgres:
      condition: service_healthy
  healthcheck:
    test: ["CMD", "wget", "-q", "-O", "/dev/null", "http://127.0.0.1:3000/ready"]
    interval: 5s
    start_period: 60s
  restart: unless-stopped

x-database: &database
  DB_HOST: postgres
  DB_PASS: ${DB_PASS:-postgres}

services:
  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_PASSWORD: ${DB_PASS:-postgres}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "postgres"]
      interval: 5s
    restart: unless-stopped

  node-__chain__:
    <<: *chainloom
    # Only its owner can read .env, so the node runs with that user's id (`id -u`). The group owns the cache.
    user: ${CHAINLOOM_UID:-__uid__}:1000
    command:
      - node
      - -f=/project/__manifest__
      - --db-schema=__schema__
      - --multi-chain
      - --cache-dir=/app/.chainloom
      - --port=3000
    environment:
      <<: *database
      __variable__: ${__variable__:-}
    volumes:
      - ./:/project:ro
      - chain-cache:/app/.chainloom

  query:
    <<: *chainloom
    command:
      - query
      - --name=__schema__
      - --port=3000
      - --playground
    environment: *database
    ports:
      # Leave out the address to serve other machines too.
      - 127.0.0.1:${PORT:-3000}:3000

volumes:
  postgres:
  chain-cache:
