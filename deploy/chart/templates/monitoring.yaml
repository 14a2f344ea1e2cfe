{{- $metadata := include "jobwarden.metadata" . }}
{{- with .Values.monitoring.labels }}
{{- $metadata = printf "%s%s" $metadata (toYaml . | nindent 4) }}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ $metadata }}
spec:
  selector:
    matchLabels:
      {{- include "jobwarden.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      # Otherwise `namespace` would be jobwarden's own, and not the workload's.
      honorLabels: true
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ $metadata }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ $metadata }}
    grafana_dashboard: "1"
data:
  jobwarden.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
