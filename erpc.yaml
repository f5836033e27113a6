# eRPC puts several providers behind one URL. For the `erpc` profile of docker-compose.yml, set:
#
#   ETHEREUM_UPSTREAM_URL and POLYGON_UPSTREAM_URL to your providers' URLs
#   ETHEREUM_RPC_URL=http://erpc:4000/main/evm/1
#   POLYGON_RPC_URL=http://erpc:4000/main/evm/137
logLevel: warn
database:
  evmJsonRpcCache:
    connectors:
      - id: memory
        driver: memory
        memory:
          maxItems: 100000
          maxTotalSize: 256MB
    policies:
      # A block that is not final may be replaced, and an empty answer may come from a node that is behind.
      - connector: memory
        network: "*"
        method: "*"
        finality: finalized
        empty: ignore
        # So that a provider's wrong answer does not outlive its repair.
        ttl: 1h
projects:
  - id: main
    # eRPC applies its default policies only when it is given no project, so they are written out here.
    networkDefaults:
      evm:
        getLogsSplitOnError: true
      failsafe:
        - matchMethod: "*"
          retry:
            maxAttempts: 5
          timeout:
            duration: 120s
          hedge:
            delay:
              quantile: 0.7
              min: 100ms
              max: 10s
            maxCount: 2
    upstreamDefaults:
      evm:
        getLogsAutoSplittingRangeThreshold: 5000
      failsafe:
        - matchMethod: "*"
          retry:
            maxAttempts: 1
          timeout:
            duration: 60s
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
