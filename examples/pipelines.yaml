# Runs a Tekton or Argo step again when the infrastructure takes its pod, even if the step had started.
# Select only pipelines whose steps are safe to repeat: Tekton runs all of a task's steps again.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata:
  name: repeatable-pipelines
spec:
  mode: Enforce
  priority: 10
  selector:
    matchLabels: {example.com/repeatable: "true"}
  rules:
    - name: infrastructure
      match:
        kinds: [PipelineRun, TaskRun, Workflow]
        classes: [Infrastructure]
      # A pod that is only blocked may yet start by itself.
      for: 10m
      action: Retry
