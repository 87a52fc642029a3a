# Reports which consumers of the pool `tsdb` are down. The token needs the role `probe`.
#
#   kubectl create secret generic allot-probe --from-literal=token=...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml]
images:
  - {name: allot, newName: allot, newTag: 0.1.0}
