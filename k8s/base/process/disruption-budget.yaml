apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gearbox
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: gearbox }
