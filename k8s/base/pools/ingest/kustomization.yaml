apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -ingest
labels:
  - pairs: { app.kubernetes.io/component: ingest }
    includeSelectors: true
resources: [../../pool]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: gearbox }
      spec:
        template:
          spec:
            containers:
              - name: gearbox
                args: [worker, --pools, ingest]
                env: [{ name: GEARBOX_INGEST_CONCURRENCY, value: '4' }]
                # Every slot may run a parser of GEARBOX_PARSE_MEMORY_MB.
                resources: { requests: { cpu: '1', memory: 1Gi }, limits: { memory: 5Gi } }
  - target: { kind: ScaledObject }
    patch: |
      - { op: add, path: /spec/triggers/0/metadata/valueLocation, value: ingest }
      - { op: add, path: /spec/triggers/0/metadata/targetValue, value: '3' }
