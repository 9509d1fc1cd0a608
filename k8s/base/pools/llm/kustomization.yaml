apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -llm
labels:
  - pairs: { app.kubernetes.io/component: llm }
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
                args: [worker, --pools, llm]
                env: [{ name: GEARBOX_LLM_CONCURRENCY, value: '512' }]
                resources: { requests: { cpu: '500m', memory: 512Mi }, limits: { memory: 1Gi } }
  - target: { kind: ScaledObject }
    patch: |
      - { op: add, path: /spec/triggers/0/metadata/valueLocation, value: llm }
      - { op: add, path: /spec/triggers/0/metadata/targetValue, value: '384' }
