# An example of a producer that enrols and gets its list in an init container.
#
#   kubectl create secret generic allot-enroll --from-literal=token=...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [stateful-set.yaml]
images:
  - {name: allot, newName: allot, newTag: 0.1.0}
