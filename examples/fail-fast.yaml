# For CI, where something waits on each Job: end a Job that can never start, with its real cause.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata: {name: fail-fast}
spec:
  selector: {matchLabels: {purpose: ci}}
  kinds: [Job]
  mode: Enforce
  priority: 10
  rules:
    # Naming NodeLost replaces a pod that may still be running. Leave it out for work that must never run twice.
    - name: bad-node
      match: {causes: [NodeRejectedPod, NodePressure, NodeShutdown, NodeLost, Disrupted]}
      action: Retry
    - name: node-cannot-start-it
      match: {causes: [NodeCannotStartPod]}
      for: 5m
      action: Retry
    - name: bad-spec
      match: {classes: [Spec]}
      for: 5m
      action: Fail
    - name: no-room
      match: {causes: [WaitingForCapacity, QuotaFull]}
      for: 2h
      action: Fail
