# A job that an autoscaler has drained to save money is retried for free, and that autoscaler then leaves it alone.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata: {name: keep-node}
spec:
  mode: Enforce
  includeRecommended: true
  rules:
    - {name: drained, match: {causes: [Disrupted]}, action: Retry, keepNode: true}
