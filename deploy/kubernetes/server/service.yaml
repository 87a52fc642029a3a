apiVersion: v1
kind: Service
metadata:
  name: allot
spec:
  selector: {app.kubernetes.io/name: allot}
  ports:
    - {name: http, port: 7171, targetPort: http}
