apiVersion: apps/v1
kind: Deployment
metadata:
  name: allot-probe
spec:
  # Each pod reports under its own name, and two of the three must agree.
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: allot-probe}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allot-probe}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      # Probers that share a node or a zone would share its faults too.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: allot-probe}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: allot-probe}
      containers:
        - name: probe
          image: allot
          args: [probe, tsdb, --check=tcp]
          env:
            - {name: ALLOT_URL, value: "http://allot:7171"}
            - name: ALLOT_TOKEN
              valueFrom:
                secretKeyRef: {name: allot-probe, key: token}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
