apiVersion: v1
kind: Service
metadata:
  name: qdrant
spec:
  selector: { app.kubernetes.io/name: qdrant }
  ports: [{ port: 6333 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: qdrant
spec:
  serviceName: qdrant
  selector:
    matchLabels: { app.kubernetes.io/name: qdrant }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 5Gi } }
  template:
    metadata:
      labels: { app.kubernetes.io/name: qdrant }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: qdrant
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 1Gi }
          image: qdrant/qdrant:v1.18.0-unprivileged
          env:
            - name: QDRANT__SERVICE__API_KEY
              valueFrom: { secretKeyRef: { name: gearbox, key: QDRANT_API_KEY } }
            - { name: QDRANT__TELEMETRY_DISABLED, value: 'true' }
            # Their defaults are on the read-only root.
            - { name: QDRANT__STORAGE__SNAPSHOTS_PATH, value: /qdrant/storage/snapshots }
            - { name: QDRANT_INIT_FILE_PATH, value: /qdrant/storage/.initialized }
          readinessProbe:
            httpGet: { path: /readyz, port: 6333 }
          volumeMounts: [{ name: data, mountPath: /qdrant/storage }]
