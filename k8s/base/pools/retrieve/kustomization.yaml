apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -retrieve
labels:
  - pairs: { app.kubernetes.io/component: retrieve }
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
                args: [worker, --pools, retrieve]
                env: [{ name: GEARBOX_RETRIEVE_CONCURRENCY, value: '32' }]
                resources: { requests: { cpu: '250m', memory: 384Mi }, limits: { memory: 1Gi } }
  - target: { kind: ScaledObject }
    patch: |
      - { op: add, path: /spec/triggers/0/metadata/valueLocation, value: retrieve }
      - { op: add, path: /spec/triggers/0/metadata/targetValue, value: '24' }
