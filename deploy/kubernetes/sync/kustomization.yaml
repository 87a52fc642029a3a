# Keeps the consumers of the pool `tsdb` those of the service `tsdb` in this namespace.
#
#   kubectl create secret generic allot-sync --from-literal=token=...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [access.yaml, deployment.yaml]
images:
  - {name: allot, newName: allot, newTag: 0.1.0}
