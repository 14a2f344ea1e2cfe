# Teaches jobwarden a kind of workload. docs/declaring.md explains each part.
apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata: {name: renders.example.com}
spec:
  group: example.com
  kind: Render
  succeeded: object.status.state == 'Done'
  failed: object.status.state == 'Error'
  podSets: "[{'name': 'main', 'count': object.spec.workers, 'template': object.spec.template}]"
  actions:
    fail: {status: {state: Error, message: $(message)}}
    suspend: {spec: {paused: true}}
    resume: {spec: {paused: false}}
  operator: {lease: {name: render-operator}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: jobwarden-renders
  labels: {jobwarden.dev/aggregate-to-jobwarden: "true"}
rules:
  - {apiGroups: [example.com], resources: [renders], verbs: [list, watch, get, patch]}
  - {apiGroups: [example.com], resources: [renders/status], verbs: [patch]}
