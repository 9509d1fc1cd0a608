apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
nameSuffix: -api
labels:
  - pairs: { app.kubernetes.io/component: api }
    includeSelectors: true
resources: [../process, service.yaml]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: gearbox }
      spec:
        replicas: 2
        template:
          spec:
            terminationGracePeriodSeconds: 30
            containers:
              - name: gearbox
                args: [api]
                ports: [{ name: http, containerPort: 8080 }]
                # Requests keep arriving until the ingress controller has heard that the pod is leaving.
                lifecycle: { preStop: { exec: { command: [sleep, '10'] } } }
