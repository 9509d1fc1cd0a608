apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -tool
labels:
  - pairs: { app.kubernetes.io/component: tool }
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
                args: [worker, --pools, tool]
                env: [{ name: GEARBOX_TOOL_CONCURRENCY, value: '128' }]
                resources: { requests: { cpu: '250m', memory: 384Mi }, limits: { memory: 1Gi } }
  - target: { kind: ScaledObject }
    patch: |
      - { op: add, path: /spec/triggers/0/metadata/valueLocation, value: tool }
      - { op: add, path: /spec/triggers/0/metadata/targetValue, value: '96' }
