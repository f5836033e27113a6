apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../node
nameSuffix: -ethereum
labels:
  - pairs: { chain: ethereum }
    includeSelectors: true
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: -f=project-ethereum.yaml }
