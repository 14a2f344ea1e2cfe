# A training job that logs no step for half an hour is restarted for free. It needs the chart's logs.enabled.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata: {name: hangs}
spec:
  selector: {matchLabels: {team: ml}}
  mode: Enforce
  progress:
    timeout: 30m
    startTimeout: 2h
    pattern: 'step \d+'
    stopPattern: saving final model
  rules:
    - {name: hung, match: {causes: [NoProgress]}, action: Retry}
    # Rules of your own replace the recommended ones. This one covers most of what those do.
    - name: infrastructure
      match: {causes: [NodeRejectedPod, NodePressure, NodeShutdown, Disrupted, HardwareFault]}
      action: Retry
