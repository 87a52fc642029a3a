apiVersion: apps/v1
kind: Deployment
metadata:
  name: allot
spec:
  replicas: 2
  # A new replica is not ready while the database is away, so an old one must not stop first.
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: allot}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allot}
    spec:
      automountServiceAccountToken: false
      # A service named allot would otherwise fill the environment with ALLOT_* variables.
      enableServiceLinks: false
      # For the pause below, and the 20 s that the server gives requests to end.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: allot}
      containers:
        - name: allot
          image: allot
          env:
            - {name: ALLOT_TOKENS, value: /etc/allot/tokens}
            - {name: ALLOT_CACHE_MIB, value: "256"}
            - name: ALLOT_DATABASE
              valueFrom:
                secretKeyRef: {name: allot, key: database}
          ports:
            - {name: http, containerPort: 7171}
          # A replica that waits for its database is alive, and a restart would not help it.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          lifecycle:
            # Time for the endpoint to be withdrawn before the listener closes.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole folder and no subPath, so that a changed secret reaches the server.
            - {name: tokens, mountPath: /etc/allot, readOnly: true}
      volumes:
        - name: tokens
          secret:
            secretName: allot
            items: [{key: tokens, path: tokens}]
