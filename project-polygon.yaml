specVersion: 1.0.0
name: usdc-polygon
version: 1.0.0
description: USDC transfers on Polygon
runner:
  node:
    name: "@subql/node-ethereum"
    version: ">=3.0.0"
  query:
    name: "@subql/query"
    version: "*"
schema:
  file: ./schema.graphql
network:
  chainId: "137"
  # The handler calls the token at the block of its first transfer, so this must be an archive node.
  endpoint: ${POLYGON_RPC_URL}
dataSources:
  - kind: ethereum/Runtime
    # The default is in late December 2024 on both chains.
    startBlock: ${POLYGON_START_BLOCK:-66000000}
    options:
      abi: erc20
      address: "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359"
    assets:
      erc20:
        file: ./example/abis/erc20.json
    mapping:
      file: ./example/dist/index.js
      handlers:
        - kind: ethereum/LogHandler
          handler: handleTransfer
          filter:
            topics:
              - Transfer(address indexed from, address indexed to, uint256 value)
