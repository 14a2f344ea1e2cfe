# For CI, where something waits on each Job: end a Job that can never start, with its real cause.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata: {name: fail-fast}
spec:
  selector: {matchLabels: {purpose: ci}}
  kinds: [Job]
  mode: Enforce
  priority: 10
  includeRecommended: true
  rules:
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
