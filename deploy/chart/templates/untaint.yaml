{{- /* Removes jobwarden's taints once it has lost the right to: after an uninstall, or an upgrade that turns quarantine off. */}}
{{- $role := printf "%s-quarantine" (include "jobwarden.name" .) }}
{{- $isOn := (.Values.quarantine).enabled | default false }}
{{- if or $isOn (and .Release.IsUpgrade (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $role)) }}
{{- $name := printf "%s-untaint" (include "jobwarden.name" .) }}
{{- $hook := dict "helm.sh/hook" (ternary "post-delete" "post-upgrade" $isOn) "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, annotations: {{ toJson $hook }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}, annotations: {{ toJson $hook }}}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}, annotations: {{ toJson $hook }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: {{ $name }}, namespace: {{ .Release.Namespace }}, annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}}
spec:
  backoffLimit: 3
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: untaint
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [release, nodes, --all]
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- $taint := dict "key" "status-taint.cluster-autoscaler.kubernetes.io/jobwarden" "operator" "Exists" }}
      tolerations: {{ append (.Values.tolerations | default list) $taint | toJson }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" }}
      {{- with $value }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
