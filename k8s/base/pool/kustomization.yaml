# What the four pools have in common.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../process, scaled-object.yaml]
configurations: [name-references.yaml]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: gearbox }
      spec:
        template:
          spec:
            # A drain, and the hand-over that follows it.
            terminationGracePeriodSeconds: 120
            containers:
              - name: gearbox
                ports: [{ name: http, containerPort: 8081 }]
                env:
                  - { name: GEARBOX_WORKER_PORT, value: '8081' }
                  - { name: GEARBOX_DRAIN_SECONDS, value: '110' }
