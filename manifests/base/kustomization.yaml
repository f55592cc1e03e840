apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - state.yaml
  - admission.yaml
  - deployment.yaml
configMapGenerator:
  - name: descheduler-policy
    namespace: evenkeel
    files: [policy.yaml]
    options:
      # Under a fixed name, an edit reaches the running pod without a restart.
      disableNameSuffixHash: true
