# For `promtool test rules`.
rule_files: [../deploy/chart/files/alerts.yaml]
tests:
  - name: a stuck workload is named once it has lasted, and only once across a change of leader
    interval: 1m
    input_series:
      - series: jobwarden_workload_needs_attention{pod="a", namespace="ml", kind="Job", name="train", phase="Stuck", cause="NoProgress"}
        values: 1 1 1 1 stale
      - series: jobwarden_workload_needs_attention{pod="b", namespace="ml", kind="Job", name="train", phase="Stuck", cause="NoProgress"}
        values: _ _ _ 1 1 1 1 stale
    alert_rule_test:
      - {eval_time: 4m, alertname: WorkloadStuck}
      - eval_time: 6m
        alertname: WorkloadStuck
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ml, kind: Job, name: train, cause: NoProgress}
            exp_annotations: {summary: "Job train is stuck on NoProgress. See: jobwarden why Job/train -n ml"}
      - {eval_time: 8m, alertname: WorkloadStuck}

  - name: a parked workload and a missed schedule each have an alert of their own
    interval: 1m
    input_series:
      - series: jobwarden_workload_needs_attention{namespace="ci", kind="CronJob", name="build", phase="Outdated", cause="ImageUnavailable"}
        values: 1x10
      - series: jobwarden_workload_needs_attention{namespace="db", kind="CronJob", name="backup", phase="Stuck", cause="ScheduleMissed"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 9m, alertname: WorkloadStuck}
      - eval_time: 1m
        alertname: WorkloadOutdated
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ci, kind: CronJob, name: build, cause: ImageUnavailable}
            exp_annotations: {summary: "CronJob build is parked for ImageUnavailable. See: jobwarden why CronJob/build -n ci"}
      - eval_time: 1m
        alertname: ScheduleMissed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: db, kind: CronJob, name: backup, cause: ScheduleMissed}
            exp_annotations: {summary: "CronJob backup has not started a run that was due. See: jobwarden why cronjob/backup -n db"}

  - name: the first failure in a namespace fires, and so does a later one, each for a while
    interval: 1m
    input_series:
      - series: jobwarden_workload_failures_total{namespace="ml", kind="Job", cause="OutOfMemory"}
        values: _x5 1x39 2x40
    alert_rule_test:
      - {eval_time: 4m, alertname: WorkloadsFailed}
      - eval_time: 6m
        alertname: WorkloadsFailed
        exp_alerts: &failed
          - exp_labels: {severity: info, namespace: ml, kind: Job, cause: OutOfMemory}
            exp_annotations: {summary: "A Job has failed with OutOfMemory. See: jobwarden check --phase Failed --since 1h -n ml"}
      - {eval_time: 30m, alertname: WorkloadsFailed}
      - {eval_time: 50m, alertname: WorkloadsFailed, exp_alerts: *failed}
      - {eval_time: 70m, alertname: WorkloadsFailed}

  - name: a suspect node is named
    interval: 1m
    input_series:
      - {series: 'jobwarden_node_needs_attention{node="gpu-7", phase="Suspect"}', values: 1x5}
    alert_rule_test:
      - eval_time: 2m
        alertname: NodeSuspect
        exp_alerts:
          - exp_labels: {severity: warning, node: gpu-7, phase: Suspect}
            exp_annotations: {summary: "Node gpu-7 makes workloads fail, and is Suspect. See: jobwarden why node/gpu-7"}

  - name: webhooks that stay unreachable fire, and a moment of that does not
    interval: 1m
    input_series:
      - {series: jobwarden_webhooks_reachable, values: 1 0 1 1 0 0 0 0}
    alert_rule_test:
      - {eval_time: 3m, alertname: JobwardenWebhooksUnreachable}
      - eval_time: 7m
        alertname: JobwardenWebhooksUnreachable
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The API server cannot reach jobwarden's webhooks, so no retry is free. See: kubectl describe clusterjobpolicies"
