# A nightly CronJob that parks after three failed runs in a row, until its pod template is edited.
apiVersion: jobwarden.dev/v1alpha2
kind: JobPolicy
metadata: {name: nightly}
spec:
  selector: {matchLabels: {schedule: nightly}}
  kinds: [CronJob]
  mode: Enforce
  priority: 10
  includeRecommended: true
  rules:
    - name: three-in-a-row
      match: {classes: [Spec, Application]}
      for: 15m
      count: 3
      action: Park
    # A run that can never start would block the schedule, and never count as failed.
    - name: cannot-start
      match: {classes: [Spec]}
      for: 15m
      action: Fail
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  labels: {schedule: nightly}
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.37
              command: [date]
