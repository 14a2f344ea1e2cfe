{{- with .Values.receivers }}
{{- $receivers := list }}
{{- range . }}
{{- $receivers = append $receivers (set (omit . "urlFrom") "urlFile" (printf "/etc/jobwarden/urls/%s" .name)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "jobwarden.metadata" $ }}
data:
  receivers.yaml: {{ toJson $receivers | quote }}
{{- end }}
