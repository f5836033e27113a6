# What every chain's folder starts from.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chainloom-node
spec:
  # Whichever has the chain's lease indexes, and the other stands by.
  replicas: 2
  # Catching up can take days.
  progressDeadlineSeconds: 2592000
  selector:
    matchLabels: { app: chainloom-node }
  template:
    metadata:
      labels: { app: chainloom-node }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "3000" }
    spec:
      automountServiceAccountToken: false
      # A service named `db` would otherwise set DB_PORT.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app: chainloom-node }
      containers:
        - name: node
          image: chainloom
          args: [node, --multi-chain, --port=3000, --cache-size=4096]
          envFrom:
            - configMapRef: { name: chainloom }
            - secretRef: { name: chainloom-database }
            - secretRef: { name: chainloom-endpoints }
          ports:
            - { name: http, containerPort: 3000 }
          # So a rollout is complete when every chain has caught up.
          readinessProbe:
            httpGet: { path: /synced, port: http }
            timeoutSeconds: 5
          # Not /health: a restart does not mend a stalled endpoint. Alert on that one.
          livenessProbe:
            httpGet: { path: /meta, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: postgres-ca, mountPath: /etc/postgres, readOnly: true }
            - { name: cache, mountPath: /app/.chainloom }
      volumes:
        - name: postgres-ca
          secret: { secretName: chainloom-postgres-ca }
        - name: cache
          emptyDir: { sizeLimit: 6Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: chainloom-node
spec:
  maxUnavailable: 1
  # Pods that are catching up are not ready, and would otherwise hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: chainloom-node }
