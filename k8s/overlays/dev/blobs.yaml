apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: blobs
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 5Gi } }
