apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: allot
spec:
  minAvailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: allot}
