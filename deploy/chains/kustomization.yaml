apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  # One folder for each chain.
  - ../ethereum
  - ../polygon
