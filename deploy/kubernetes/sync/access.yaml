apiVersion: v1
kind: ServiceAccount
metadata:
  name: allot-sync
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: allot-sync
rules:
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: allot-sync
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: allot-sync}
subjects:
  - {kind: ServiceAccount, name: allot-sync}
