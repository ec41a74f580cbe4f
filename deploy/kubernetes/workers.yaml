# Workers on NATS, for Kubernetes 1.28 or later. Each keeps only its units' history on disk.
# It needs a NATS cluster, the image of deploy/docker, a volume claim `pcamon-models` with a NAME.model
# for each unit, and a secret `pcamon` with `http-token`, `nats.creds` and `nats-ca.pem`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: pcamon
data:
  pcamon.yaml: |
    inputs:
      - kind: nats
        url: tls://nats:4222
        tls: {ca: ../secrets/nats-ca.pem}
        credentials: ../secrets/nats.creds
    http:
      listen: 0.0.0.0:9464
      token: {file: ../secrets/http-token}
    state_dir: ../state
    units_from: ../models
---
apiVersion: v1
kind: Service
metadata:
  name: pcamon
  labels: {app: pcamon}
spec:
  # Headless, so that each worker has a name of its own to be scraped by.
  clusterIP: None
  selector: {app: pcamon}
  ports:
    - {name: http, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pcamon
spec:
  serviceName: pcamon
  # The same number as in --shard.
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: pcamon}
  template:
    metadata:
      labels: {app: pcamon}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: pcamon
          image: pcamon
          imagePullPolicy: IfNotPresent
          args: [run, /etc/pcamon/config/pcamon.yaml, --shard, $(SHARD)/2, --log-format, json]
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
            - {name: NUMBA_CACHE_DIR, value: /tmp/compiled}
          ports:
            - {name: http, containerPort: 9464}
          # Not /healthz, which also fails while NATS is away: a restart would not cure that.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 12
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 15
            timeoutSeconds: 12
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/pcamon/config, readOnly: true}
            - {name: secrets, mountPath: /etc/pcamon/secrets, readOnly: true}
            - {name: models, mountPath: /etc/pcamon/models, readOnly: true}
            - {name: state, mountPath: /etc/pcamon/state}
            # The HTTP server buffers large answers there, and compiled code is kept there.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: pcamon}
        - name: secrets
          secret: {secretName: pcamon, defaultMode: 0440}
        - name: models
          persistentVolumeClaim: {claimName: pcamon-models, readOnly: true}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        # The history takes at most half of a disk, and 10 GB by default.
        resources:
          requests: {storage: 20Gi}
