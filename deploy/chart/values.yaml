image:
  # A release's chart names that release's image. For the chart in the source, build one from the Dockerfile.
  repository: jobwarden
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2
podDisruptionBudget: true
# docs/performance.md has a sizing guide.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

crds:
  install: true
  # Leave the CRDs, and so your policies and pools, in place on uninstall.
  keep: true

# Create a ClusterJobPolicy in Audit if there is none.
defaultPolicy: true
# No webhooks, and no right to write to a workload or a pod.
auditOnly: false
# Watch only these namespaces. Empty: all.
namespaces: []
# With `namespaces`: where OperatorProbes may look for Leases and Deployments.
operatorNamespaces: []
runnerPools:
  # The namespaces where jobwarden may create pods for RunnerPools. Empty: pools are off.
  namespaces: []
logs:
  # Read containers' logs, for the output of failures and for signs of progress. docs/security.md says who sees what is kept.
  enabled: false
# Those that policies can name in `notify`. Each address comes from a Secret in the release's namespace:
#   - {name: ml-team, type: Slack, namespaces: [ml], urlFrom: {name: slack, key: ml-team}}
receivers: []
quarantine:
  # Taint a Suspect node, so that it takes no new pods for a while. This gives jobwarden the right to patch Nodes.
  enabled: false

# Fail, Park and the replacement of blocked pods are delayed beyond this rate.
maxActionsPerMinute: 60
# To the API server.
maxRequestsPerSecond: 1000
flowSchema:
  # Give jobwarden a priority level of its own in the API server, so that other service accounts' load does not delay a free retry.
  enabled: false
  # Its nominalConcurrencyShares. Kubernetes' own controllers share 40.
  shares: 40
logLevel: info
# More flags for `jobwarden run`, such as --max-kept-guards=20000.
extraArgs: []
# More kinds whose pods the webhooks are called for: each WorkloadKind that declares `retry`.
extraPodOwnerKinds: []
# The names of those WorkloadKinds that declare `retry: RestartPods`, such as myjobs.example.com. Their operators' verdicts are held.
extraRestartedKinds: []

webhook:
  # The port in the pod. A private GKE cluster's firewall lets the API server reach only 443 and 10250.
  port: 9443
  # On the MutatingWebhookConfiguration. On AKS, {admissions.enforcer/disabled: "true"} keeps its selector from being rewritten.
  annotations: {}
# For a cluster whose API server cannot reach the pods' network, such as EKS with an overlay. webhook.port and metricsPort must be free on the nodes.
hostNetwork: false
metricsPort: 8080

certManager:
  # Have cert-manager issue the webhooks' certificate. Otherwise jobwarden makes its own.
  enabled: false
  # Empty: the chart adds a CA of its own.
  issuerRef: {}

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # Added to all three.
  labels: {}

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
