# A container that runs out of memory is retried for free with half as much again, up to 64Gi.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata: {name: more-memory}
spec:
  mode: Enforce
  includeRecommended: true
  rules:
    - name: more-memory
      match: {causes: [OutOfMemory]}
      action: Retry
      moreMemory: {percent: 50, max: 64Gi}
