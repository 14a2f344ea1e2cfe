{{- if not .Values.auditOnly }}
{{- $name := include "jobwarden.name" . }}
{{- $key := "kubernetes.io/metadata.name" }}
{{- $namespaces := list (dict "key" $key "operator" "NotIn" "values" (list "kube-system" .Release.Namespace | uniq)) }}
{{- with .Values.namespaces }}
{{- $namespaces = append $namespaces (dict "key" $key "operator" "In" "values" .) }}
{{- end }}
{{- $webhooks := .Files.Get "files/webhooks.yaml" | replace "NAMESPACE" (quote .Release.Namespace) | fromYamlArray }}
{{- range $webhooks }}
{{- $service := dict "name" $name "namespace" $.Release.Namespace "path" (printf "/%s" (splitList "." .name | first)) }}
{{- $_ := set . "clientConfig" (dict "service" $service) }}
{{- $_ := set . "namespaceSelector" (dict "matchExpressions" $namespaces) }}
{{- if eq .name "verdicts.jobwarden.dev" }}
{{- $webhook := . }}
{{- range $.Values.extraRestartedKinds }}
{{- $crd := splitn "." 2 . }}
{{- $rule := dict "apiGroups" (list $crd._1) "apiVersions" (list "*") "operations" (list "UPDATE") "resources" (list (printf "%s/status" $crd._0)) "scope" "Namespaced" }}
{{- $_ := set $webhook "rules" (append $webhook.rules $rule) }}
{{- end }}
{{- end }}
{{- range $condition := .matchConditions }}
{{- range $.Values.extraPodOwnerKinds }}
{{- $_ := set $condition "expression" (replace "owner.kind in [" (printf "owner.kind in ['%s', " .) $condition.expression) }}
{{- end }}
{{- end }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "jobwarden.labels" . | nindent 4 }}
  {{- $annotations := deepCopy ((.Values.webhook).annotations | default dict) }}
  {{- if .Values.certManager.enabled }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace $name) }}
  {{- end }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- toYaml $webhooks | nindent 2 }}
---
{{- if not .Values.certManager.enabled }}
# jobwarden fills it. Made here, so that jobwarden needs no right to create Secrets.
apiVersion: v1
kind: Secret
{{ include "jobwarden.metadata" . }}
{{- else }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "jobwarden.metadata" . }}
spec:
  secretName: {{ $name }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  issuerRef:
    {{- .Values.certManager.issuerRef | default (dict "name" $name) | toYaml | nindent 4 }}
{{- if not .Values.certManager.issuerRef }}
---
# A lasting CA, so that renewing the certificate does not change what the API server trusts.
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "jobwarden.metadata" . }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{ $name }}-ca, namespace: {{ .Release.Namespace }}}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  duration: 87600h
  secretName: {{ $name }}-ca
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $name }}-self-signed, namespace: {{ .Release.Namespace }}}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
{{- end }}
