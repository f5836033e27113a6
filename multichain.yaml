# The chains that share schema.graphql. Add one with `chainloom multi-chain:add`.
specVersion: 1.0.0
query:
  name: "@subql/query"
  version: "*"
projects:
  - project-ethereum.yaml
  - project-polygon.yaml
