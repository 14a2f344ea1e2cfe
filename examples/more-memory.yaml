# A container that runs out of memory is retried for free with half as much again, up to 64Gi.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata: {name: more-memory}
spec:
  mode: Enforce
  rules:
    - name: more-memory
      match: {causes: [OutOfMemory]}
      action: Retry
      moreMemory: {percent: 50, max: 64Gi}
    # Rules of your own replace the recommended ones. This one covers most of what those do.
    - name: infrastructure
      match: {causes: [NodeRejectedPod, NodePressure, NodeShutdown, Disrupted, HardwareFault]}
      action: Retry
