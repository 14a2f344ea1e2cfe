# An exit that may be the node's doing gets one free retry on another node. The same error there is the job's own.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata: {name: second-opinion}
spec:
  mode: Enforce
  includeRecommended: true
  rules:
    - {name: second-opinion, match: {classes: [Application]}, action: Retry, avoidNode: true, maxRetries: 1}
