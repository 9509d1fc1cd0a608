apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: gearbox
spec:
  scaleTargetRef: { name: gearbox }
  # Only a live worker wakes delayed steps and recovers lost ones.
  minReplicaCount: 1
  maxReplicaCount: 10
  triggers:
    # Each pool adds its valueLocation, and as targetValue three quarters of a worker's slots.
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://gearbox-api.gearbox.svc:8080/metrics/backlog
