apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../node
nameSuffix: -polygon
labels:
  - pairs: { chain: polygon }
    includeSelectors: true
patches:
  - target: { kind: Deployment }
    patch: |
      - { op: add, path: /spec/template/spec/containers/0/args/-, value: -f=project-polygon.yaml }
