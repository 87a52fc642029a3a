# A StatefulSet's pods keep their names, and so their lists. For pods whose names come and go, use a
# `hash` pool and no --enroll: nothing is left behind in its roster.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  serviceName: agent
  replicas: 7
  selector:
    matchLabels: {app.kubernetes.io/name: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: agent}
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: allot
          image: allot
          args: [fetch, tsdb, --enroll, --format=env, --output=/run/allot/tsdb.env, --timeout=60]
          env:
            - {name: ALLOT_URL, value: "http://allot:7171"}
            - name: ALLOT_TOKEN
              valueFrom:
                secretKeyRef: {name: allot-enroll, key: token}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: allot, mountPath: /run/allot}
      containers:
        - name: agent
          image: busybox:1.37
          command: [sh, -c, '. /run/allot/tsdb.env && echo "writing to $ALLOT_CONSUMERS" && exec sleep infinity']
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: allot, mountPath: /run/allot, readOnly: true}
      volumes:
        - {name: allot, emptyDir: {}}
