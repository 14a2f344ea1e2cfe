{{- $name := include "jobwarden.name" . }}
{{- if and (.Values.quarantine).enabled .Values.auditOnly }}{{ fail "quarantine.enabled cannot be used with auditOnly" }}{{ end }}
{{- $webhookPort := (.Values.webhook).port | default 9443 | int }}
{{- $metricsPort := .Values.metricsPort | default 8080 | int }}
{{- if eq $webhookPort $metricsPort }}{{ fail "webhook.port and metricsPort must differ" }}{{ end }}
{{- if and .Values.hostNetwork (or (lt $webhookPort 1024) (eq $webhookPort 10250)) }}
{{- fail "with hostNetwork, webhook.port can be neither below 1024, which needs root, nor 10250, which is the kubelet's" }}
{{- end }}
{{- range .Values.runnerPools.namespaces }}
{{- if $.Values.auditOnly }}{{ fail "runnerPools.namespaces cannot be used with auditOnly" }}{{ end }}
{{- if and $.Values.namespaces (not (has . $.Values.namespaces)) }}{{ fail (printf "runnerPools.namespaces has %q, which namespaces lacks" .) }}{{ end }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "jobwarden.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # Two replicas cannot share a node's ports, so there may be no room for one more.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "jobwarden.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "jobwarden.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- /* The receivers are read at the start. */}}
      {{- $ofReceivers := empty .Values.receivers | ternary (dict) (dict "checksum/receivers" (toJson .Values.receivers | sha256sum)) }}
      {{- with merge $ofReceivers (.Values.podAnnotations | default dict) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        {{- if lt $webhookPort 1024 }}
        sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "{{ $webhookPort }}"}]
        {{- end }}
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: jobwarden
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --metrics-addr=:{{ $metricsPort }}
            - --lease-name={{ $name }}
            - --max-actions-per-minute={{ int .Values.maxActionsPerMinute }}
            - --max-requests-per-second={{ int .Values.maxRequestsPerSecond }}
            {{- if .Values.auditOnly }}
            - --audit-only
            {{- else }}
            - --webhook-service={{ $name }}
            {{- if ne $webhookPort 9443 }}
            - --webhook-addr=:{{ $webhookPort }}
            {{- end }}
            {{- if .Values.certManager.enabled }}
            - --external-certificate
            {{- end }}
            {{- end }}
            {{- if .Values.defaultPolicy }}
            - --default-policy
            {{- end }}
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.runnerPools.namespaces }}
            - --runner-pools={{ join "," . }}
            {{- end }}
            {{- if (.Values.quarantine).enabled }}
            - --quarantine-nodes
            {{- end }}
            {{- if (.Values.logs).enabled }}
            - --read-logs
            {{- end }}
            {{- if .Values.receivers }}
            - --receivers=/etc/jobwarden/receivers.yaml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: RUST_LOG, value: "warn,kube_client=off,jobwarden={{ .Values.logLevel }}"}
          ports:
            - {name: metrics, containerPort: {{ $metricsPort }}}
            {{- if not .Values.auditOnly }}
            - {name: webhook, containerPort: {{ $webhookPort }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- with .Values.receivers }}
          volumeMounts:
            - {name: receivers, mountPath: /etc/jobwarden, readOnly: true}
      volumes:
        - name: receivers
          projected:
            sources:
              - configMap: {name: {{ $name }}}
              {{- range . }}
              - secret:
                  name: {{ quote .urlFrom.name }}
                  items: [{key: {{ quote .urlFrom.key }}, path: {{ printf "urls/%s" .name | quote }}}]
              {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "jobwarden.selector" . | nindent 14 }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
{{ include "jobwarden.metadata" . }}
spec:
  selector:
    {{- include "jobwarden.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
    {{- if not .Values.auditOnly }}
    - {name: webhook, port: 443, targetPort: webhook}
    {{- end }}
{{- if .Values.podDisruptionBudget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "jobwarden.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "jobwarden.selector" . | nindent 6 }}
{{- end }}
