specVersion: 1.0.0
name: usdc-ethereum
version: 1.0.0
description: USDC transfers on Ethereum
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
  chainId: "1"
  # The handler calls the token at the block of its first transfer, so this must be an archive node.
  endpoint: ${ETHEREUM_RPC_URL}
dataSources:
  - kind: ethereum/Runtime
    # The default is in late December 2024 on both chains.
    startBlock: ${ETHEREUM_START_BLOCK:-21500000}
    options:
      abi: erc20
      address: "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"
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
