# Needs KEDA, an ingress controller, Redis, PostgreSQL, Qdrant, a bucket and the Secret "gearbox": see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gearbox
resources:
  - namespace.yaml
  - api
  - pools/llm
  - pools/tool
  - pools/ingest
  - pools/retrieve
  - ingress.yaml
  - network-policies.yaml
configMapGenerator:
  - name: gearbox-settings
    literals:
      - GEARBOX_BLOB_URL=s3://gearbox
      - QDRANT_URL=http://qdrant:6333
      # The ingress controller has a private address, and the network policies keep other pods away.
      - GEARBOX_TRUSTED_PROXIES=uniquelocal
