apiVersion: v1
kind: Service
metadata:
  name: gearbox
spec:
  selector: { app.kubernetes.io/name: gearbox }
  ports:
    - { name: http, port: 8080, targetPort: http }
