{{- with .Values.receivers }}
{{- $receivers := list }}
{{- $names := list }}
{{- range . }}
{{- if has .name $names }}{{ fail (printf "receivers has two of the name %q" .name) }}{{ end }}
{{- if and (hasKey . "namespaces") (not .namespaces) }}{{ fail (printf "receiver %q has no namespaces: leave that out for all" .name) }}{{ end }}
{{- $names = append $names .name }}
{{- $receivers = append $receivers (set (omit . "urlFrom") "urlFile" (printf "/etc/jobwarden/urls/%s" .name)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "jobwarden.metadata" $ }}
data:
  receivers.yaml: {{ toJson $receivers | quote }}
{{- end }}
