# The bridge as a native sidecar (Kubernetes 1.29 or later): it starts before
# the app and stops after it. Set the two images, and then:
#
#   kubectl create secret generic bridge --from-literal=app-token="$(openssl rand -hex 24)"
#   kubectl apply -f sidecar.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: bridge
data:
  bridge.yaml: |
    # Probes come from outside the pod, so the bridge listens beyond loopback,
    # and so its callers need tokens.
    listen: 0.0.0.0:8700
    logFormat: json
    agents:
      travel:
        url: https://travel.example.com
    callers:
      app: {token: "${APP_TOKEN}"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: assistant
spec:
  replicas: 1
  selector:
    matchLabels: {app: assistant}
  template:
    metadata:
      labels: {app: assistant}
    spec:
      terminationGracePeriodSeconds: 60 # The app's time, and then up to 25 s for the bridge's calls.
      securityContext:
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: bridge
          image: mcp-a2a-bridge
          imagePullPolicy: IfNotPresent
          restartPolicy: Always # This makes it a sidecar.
          args: [serve, --config, /etc/bridge/bridge.yaml]
          env:
            - name: APP_TOKEN
              valueFrom:
                secretKeyRef: {name: bridge, key: app-token}
          ports:
            - {name: bridge, containerPort: 8700}
          # /readyz waits up to 5 s for one try of each upstream.
          startupProbe:
            httpGet: {path: /readyz, port: 8700}
            periodSeconds: 1
            timeoutSeconds: 6
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: 8700}
            timeoutSeconds: 6
          livenessProbe:
            httpGet: {path: /healthz, port: 8700}
            timeoutSeconds: 3
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/bridge, readOnly: true}
            - {name: data, mountPath: /data}
      containers:
        - name: app
          image: your-app
          env:
            - {name: MCP_URL, value: "http://127.0.0.1:8700/mcp"}
            - name: MCP_TOKEN
              valueFrom:
                secretKeyRef: {name: bridge, key: app-token}
      volumes:
        - name: config
          configMap: {name: bridge}
        # Tasks outlive a restart of the container. To outlive the pod too,
        # they need a persistent volume or an outside NATS.
        - name: data
          emptyDir: {}
