# The daemon beside one application, which shares memory with it. Needs Kubernetes 1.29.
# A pod's containers have one network namespace, and sharing needs nothing more.
apiVersion: v1
kind: Pod
metadata:
  name: application
spec:
  # runtimeClassName: nvidia # on k3s and RKE2
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 60 # for the application, and then the daemon's drain
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
  securityContext:
    seccompProfile: { type: RuntimeDefault }
  initContainers:
    - name: argsortd
      image: YOUR-REGISTRY/argsortd:TAG
      restartPolicy: Always # a sidecar: ready before the application starts, and stopped after it
      args: [--require-gpu, --listen, "127.0.0.1:8080", --max-shared, 4G]
      ports:
        - { name: admin, containerPort: 8081 }
      resources:
        requests: { cpu: "4", memory: 16Gi }
        limits: { cpu: "4", memory: 16Gi, nvidia.com/gpu: 1 }
      startupProbe:
        httpGet: { path: /readyz, port: admin }
        periodSeconds: 2
        failureThreshold: 150
      livenessProbe:
        httpGet: { path: /healthz, port: admin }
        periodSeconds: 10
        timeoutSeconds: 3
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
  containers:
    - name: application
      image: YOUR-REGISTRY/application
      env:
        - { name: ARGSORTD_URL, value: "http://127.0.0.1:8080" }
