groups:
  - name: jobwarden
    rules:
      - alert: JobwardenHasNoLeader
        expr: absent(jobwarden_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica of jobwarden leads, so guards are stale and no action is taken.
      - alert: JobwardenWatchLost
        expr: max by (resource) (jobwarden_watches{state="Lost"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: jobwarden has lost its watch of {{ $labels.resource }}. Its log says why.
      - alert: JobwardenReconcilesFailing
        expr: sum(rate(jobwarden_reconciles_total{result="error"}[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: jobwarden's passes keep failing. Its log names the objects.
      - alert: JobwardenWebhookSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(jobwarden_webhook_duration_seconds_bucket[10m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: jobwarden's webhooks are slow. After 3 s the API server goes on without them.
      - alert: JobwardenWebhooksUnreachable
        expr: min(jobwarden_webhooks_reachable) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The API server cannot reach jobwarden's webhooks, so no retry is free. See: kubectl describe clusterjobpolicies"
      - alert: BatchOperatorDown
        expr: max by (probe) (jobwarden_operator_alive) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Operator {{ $labels.probe }} is down. See: kubectl describe operatorprobe {{ $labels.probe }}"
      - alert: JobsStuck
        expr: sum by (cause) (jobwarden_workloads{phase="Stuck"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Workloads are stuck on {{ $labels.cause }}. See: jobwarden check -A"
      - alert: WorkloadStuck
        expr: max by (namespace, kind, name, cause) (jobwarden_workload_needs_attention{phase="Stuck", cause!="ScheduleMissed"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} is stuck on {{ $labels.cause }}. See: jobwarden why {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.namespace }}"
      - alert: WorkloadOutdated
        expr: max by (namespace, kind, name, cause) (jobwarden_workload_needs_attention{phase="Outdated"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} is parked for {{ $labels.cause }}. See: jobwarden why {{ $labels.kind }}/{{ $labels.name }} -n {{ $labels.namespace }}"
      - alert: ScheduleMissed
        expr: max by (namespace, kind, name, cause) (jobwarden_workload_needs_attention{phase="Stuck", cause="ScheduleMissed"})
        labels: {severity: warning}
        annotations:
          summary: "CronJob {{ $labels.name }} has not started a run that was due. See: jobwarden why cronjob/{{ $labels.name }} -n {{ $labels.namespace }}"
      - alert: WorkloadsFailed
        # A series begins at its first count, which `increase` alone would miss.
        expr: >-
          sum by (namespace, kind, cause) (
          (max_over_time(jobwarden_workload_failures_total[15m]) unless jobwarden_workload_failures_total offset 15m)
          or increase(jobwarden_workload_failures_total[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: "A {{ $labels.kind }} has failed with {{ $labels.cause }}. See: jobwarden check --phase Failed --since 1h -n {{ $labels.namespace }}"
      - alert: NodesRejectingPods
        expr: sum(increase(jobwarden_free_retries_total{cause="NodeRejectedPod"}[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Nodes keep rejecting pods. See: kubectl get events -n default --field-selector reason=NodeRejectedPod"
      - alert: NodeSuspect
        expr: max by (node, phase) (jobwarden_node_needs_attention)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} makes workloads fail, and is {{ $labels.phase }}. See: jobwarden why node/{{ $labels.node }}"
