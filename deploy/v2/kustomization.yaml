# The nodes of the next version, which go on in a fork of whatever is live. Copy this folder for each release.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../chains
nameSuffix: -v2
labels:
  - pairs: { version: v2 }
    includeSelectors: true
images:
  - { name: chainloom, newName: registry.example.com/chainloom, newTag: 0.2.0 }
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/env, value: [{ name: SUBQL_NODE_DB_SCHEMA, value: multi-transfers-v2 }] }
      - { op: copy, from: /spec/template/spec/containers, path: /spec/template/spec/initContainers }
      - { op: replace, path: /spec/template/spec/initContainers/0/name, value: fork }
      - { op: remove, path: /spec/template/spec/initContainers/0/ports }
      - { op: remove, path: /spec/template/spec/initContainers/0/readinessProbe }
      - { op: remove, path: /spec/template/spec/initContainers/0/livenessProbe }
      # The first pod makes the copy, and the others wait for it. For a handler's fix, add --targetTime.
      - op: replace
        path: /spec/template/spec/initContainers/0/args
        value: [fork, --db-schema=live, --into=multi-transfers-v2, --if-missing]
