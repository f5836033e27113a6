# eRPC puts several providers behind one URL. For the `erpc` profile of docker-compose.yml, set:
#
#   ETHEREUM_UPSTREAM_URL and POLYGON_UPSTREAM_URL to your providers' URLs
#   ETHEREUM_RPC_URL=http://erpc:4000/main/evm/1
#   POLYGON_RPC_URL=http://erpc:4000/main/evm/137
logLevel: warn
projects:
  - id: main
    # Add as many for each chain as you have.
    upstreams:
      - id: ethereum
        endpoint: ${ETHEREUM_UPSTREAM_URL}
        evm:
          chainId: 1
      - id: polygon
        endpoint: ${POLYGON_UPSTREAM_URL}
        evm:
          chainId: 137
