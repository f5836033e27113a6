# The nodes of the first version, which index from the first block.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../chains
nameSuffix: -v1
labels:
  - pairs: { version: v1 }
    includeSelectors: true
images:
  - { name: chainloom, newName: registry.example.com/chainloom, newTag: 0.1.0 }
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/env, value: [{ name: SUBQL_NODE_DB_SCHEMA, value: multi-transfers }] }
