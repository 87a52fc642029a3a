# Two replicas on a PostgreSQL database of your own. Make their secret first:
#
#   allot token admin --role write --tokens tokens
#   kubectl create secret generic allot --from-file=tokens --from-literal=database=postgres://...
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
images:
  # Point this at where you pushed the image from deploy/docker.
  - {name: allot, newName: allot, newTag: 0.1.0}
