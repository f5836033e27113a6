# The example project on Kubernetes. docs/operations.md says which secrets to create first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  # One folder for each version of the project that is to run. docs/releasing.md shows a release.
  - v1
  # - v2
  - query.yaml
images:
  # Built from the Dockerfile, and pushed to where the cluster can pull it. Each version names its nodes' own.
  - name: chainloom
    newName: registry.example.com/chainloom
    newTag: 0.1.0
replicas:
  - name: chainloom-query
    count: 2
configMapGenerator:
  - name: chainloom
    literals:
      - DB_HOST=postgres-primary
      # Without replicas, remove this line.
      - DB_HOST_READ=postgres-replicas
      - DB_DATABASE=chainloom
      # Both hosts must show a certificate for their name from this authority.
      - PGSSLROOTCERT=/etc/postgres/ca.crt
