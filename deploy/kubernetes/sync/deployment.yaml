apiVersion: apps/v1
kind: Deployment
metadata:
  name: allot-sync
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: allot-sync}
  template:
    metadata:
      labels: {app.kubernetes.io/name: allot-sync}
    spec:
      serviceAccountName: allot-sync
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sync
          image: allot
          args: [sync, tsdb, "--consumers=kubernetes:$(NAMESPACE)/tsdb", --watch, --min=3]
          env:
            - {name: ALLOT_URL, value: "http://allot:7171"}
            - name: ALLOT_TOKEN
              valueFrom:
                secretKeyRef: {name: allot-sync, key: token}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
