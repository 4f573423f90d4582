apiVersion: v1
kind: Service
metadata:
  name: argsortd
spec:
  selector: { app.kubernetes.io/name: argsortd }
  ports:
    - { name: http, port: 8080, targetPort: http }
    - { name: admin, port: 8081, targetPort: admin }
