apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, scaling.yaml]
labels:
  - pairs: { app.kubernetes.io/name: argsortd }
    includeSelectors: true
images:
  - name: argsortd # kustomize edit set image argsortd=YOUR-REGISTRY/argsortd:1.0.0
    newTag: 1.0.0
