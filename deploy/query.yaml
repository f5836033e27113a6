apiVersion: apps/v1
kind: Deployment
metadata:
  name: chainloom-query
spec:
  selector:
    matchLabels: { app: chainloom-query }
  template:
    metadata:
      labels: { app: chainloom-query }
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
            matchLabels: { app: chainloom-query }
      containers:
        - name: query
          image: chainloom
          args: [query, --name=live, --port=3000]
          envFrom:
            - configMapRef: { name: chainloom }
            - secretRef: { name: chainloom-database }
          ports:
            - { name: http, containerPort: 3000 }
          # Not /synced: a chain that stalls is no reason to stop serving its rows.
          readinessProbe:
            httpGet: { path: /ready, port: http }
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: { port: http }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: postgres-ca, mountPath: /etc/postgres, readOnly: true }
      volumes:
        - name: postgres-ca
          secret: { secretName: chainloom-postgres-ca }
---
apiVersion: v1
kind: Service
metadata:
  name: chainloom-query
spec:
  selector: { app: chainloom-query }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: chainloom-query
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: chainloom-query }
