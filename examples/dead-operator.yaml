# Fail training jobs whose operator has been down for half an hour, so that pipelines stop waiting on them.
# A job that is only queued is never touched. The probe is needed only where the built-in one misses your operator.
apiVersion: jobwarden.dev/v1alpha1
kind: OperatorProbe
metadata: {name: our-training-operator}
spec:
  kinds: [PyTorchJob, TFJob, XGBoostJob]
  deployment: {namespace: kubeflow, name: training-operator}
  timeout: 2m
---
apiVersion: jobwarden.dev/v1alpha2
kind: ClusterJobPolicy
metadata: {name: dead-operator}
spec:
  namespaceSelector: {matchLabels: {team: ml}}
  kinds: [PyTorchJob, TFJob, XGBoostJob]
  mode: Enforce
  includeRecommended: true
  rules:
    - name: operator-down
      match: {causes: [OperatorDown]}
      for: 30m
      action: Fail
