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
      - alert: NodesRejectingPods
        expr: sum(increase(jobwarden_free_retries_total{cause="NodeRejectedPod"}[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Nodes keep rejecting pods. See: kubectl get events -n default --field-selector reason=NodeRejectedPod"
      - alert: NodeSuspect
        expr: max by (phase) (jobwarden_nodes{phase=~"Suspect|Quarantined"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Nodes that make workloads fail are {{ $labels.phase }}. See: kubectl get nodeguards"
