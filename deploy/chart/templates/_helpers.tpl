{{- define "jobwarden.name" -}}
{{ ternary .Release.Name (printf "%s-jobwarden" .Release.Name) (contains "jobwarden" .Release.Name) | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "jobwarden.selector" -}}
app.kubernetes.io/name: jobwarden
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "jobwarden.labels" -}}
{{ include "jobwarden.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object in the release's namespace. It ends inside `labels`. */}}
{{- define "jobwarden.metadata" -}}
metadata:
  name: {{ include "jobwarden.name" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "jobwarden.labels" . | nindent 4 }}
{{- end }}

{{/* Takes a list of the root and a suffix. It ends inside `labels`. */}}
{{- define "jobwarden.clusterRole" -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "jobwarden.name" (first .) }}-{{ last . }}
  labels:
    {{- include "jobwarden.labels" (first .) | nindent 4 }}
{{- end }}

{{/* Takes a list of the root, a ClusterRole's suffix, and the namespaces to bind it in. "" is the whole cluster. */}}
{{- define "jobwarden.bindings" -}}
{{- $root := index . 0 }}
{{- $role := printf "%s-%s" (include "jobwarden.name" $root) (index . 1) }}
{{- range index . 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $role }}
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "jobwarden.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "jobwarden.name" $root }}, namespace: {{ $root.Release.Namespace }}}
{{- end }}
{{- end }}
