# A training job that logs no step for half an hour is restarted for free, or else failed. It needs the chart's logs.enabled.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata: {name: hangs}
spec:
  selector: {matchLabels: {team: ml}}
  mode: Enforce
  priority: 10
  progress:
    timeout: 30m
    minTimeout: 2m    # a job with a steady rhythm is reported after this long
    startTimeout: 2h
    pattern: 'step \d+'
    stopPattern: saving final model
  includeRecommended: true
  rules:
    - {name: hung, match: {causes: [NoProgress]}, action: Retry, maxRetries: 3, otherwise: Fail}
