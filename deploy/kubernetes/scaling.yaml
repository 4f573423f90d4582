# Network traffic saturates a pod's cores long before its GPU, so CPU is the signal to scale on.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: argsortd
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: argsortd }
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: argsortd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: argsortd }
