{{- /* docs/security.md explains each rule. */}}
{{- $name := include "jobwarden.name" . }}
{{- $acts := not .Values.auditOnly }}
{{- $everywhere := list "" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "jobwarden.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "jobwarden.metadata" . }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $name }}], verbs: [get, update]}
  {{- if $acts }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}], verbs: [get{{ if not .Values.certManager.enabled }}, update{{ end }}]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "jobwarden.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}
{{ include "jobwarden.clusterRole" (list . "cluster") }}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices], verbs: [list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues, workloadpriorityclasses], verbs: [list, watch]}
  - {apiGroups: [scheduling.volcano.sh], resources: [queues], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [jobwarden.dev], resources: [clusterjobpolicies], verbs: [get, list, watch{{ if .Values.defaultPolicy }}, create{{ end }}]}
  - {apiGroups: [jobwarden.dev], resources: [operatorprobes, nodeguards], verbs: [list, watch, create, delete]}
  - {apiGroups: [jobwarden.dev], resources: [workloadkinds], verbs: [list, watch]}
  - {apiGroups: [jobwarden.dev], resources: [clusterjobpolicies/status, operatorprobes/status, workloadkinds/status, nodeguards/status], verbs: [update]}
  {{- if and $acts (not .Values.certManager.enabled) }}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [{{ $name }}], verbs: [get, patch]}
  {{- end }}
{{- include "jobwarden.bindings" (list . "cluster" $everywhere) }}
{{ include "jobwarden.clusterRole" (list . "observe") }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  {{- if (.Values.logs).enabled }}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  {{- end }}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create]}
  - {apiGroups: [""], resources: [limitranges, resourcequotas, persistentvolumeclaims], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims, resourceclaimtemplates], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [get, list, watch]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, tfjobs, xgboostjobs, mpijobs, jaxjobs, paddlejobs], verbs: [get, list, watch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [get, list, watch]}
  - {apiGroups: [ray.io], resources: [rayjobs, rayclusters], verbs: [get, list, watch]}
  - {apiGroups: [argoproj.io], resources: [workflows, cronworkflows], verbs: [get, list, watch]}
  - {apiGroups: [tekton.dev], resources: [taskruns, pipelineruns], verbs: [get, list, watch]}
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications], verbs: [get, list, watch]}
  - {apiGroups: [batch.volcano.sh], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads, localqueues], verbs: [list, watch]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io, scheduling.k8s.io], resources: [podgroups], verbs: [list, watch]}
  - {apiGroups: [jobwarden.dev], resources: [jobpolicies, runnerpools], verbs: [get, list, watch]}
  - {apiGroups: [jobwarden.dev], resources: [jobguards], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [jobwarden.dev], resources: [jobguards/status, jobpolicies/status, runnerpools/status], verbs: [update]}
{{- include "jobwarden.bindings" (list . "observe" (.Values.namespaces | default $everywhere)) }}
{{ include "jobwarden.clusterRole" (list . "declared-kinds") }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {jobwarden.dev/aggregate-to-jobwarden: "true"}
{{- include "jobwarden.bindings" (list . "declared-kinds" (.Values.namespaces | default $everywhere)) }}
{{ include "jobwarden.clusterRole" (list . "probe") }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
{{- include "jobwarden.bindings" (list . "probe" (ternary $everywhere (concat .Values.operatorNamespaces (ternary (list "kube-node-lease") list $acts) | uniq) (empty .Values.namespaces))) }}
{{- if $acts }}
{{ include "jobwarden.clusterRole" (list . "act") }}
rules:
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
  - {apiGroups: [batch], resources: [jobs, jobs/status, cronjobs], verbs: [patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [delete]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets, jobsets/status], verbs: [patch]}
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs, pytorchjobs/status, tfjobs, tfjobs/status, xgboostjobs, xgboostjobs/status, mpijobs, mpijobs/status]
    verbs: [patch]
  - {apiGroups: [kubeflow.org], resources: [jaxjobs, jaxjobs/status, paddlejobs, paddlejobs/status], verbs: [patch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs, trainjobs/status], verbs: [patch]}
  - {apiGroups: [ray.io], resources: [rayjobs, rayjobs/status], verbs: [patch]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [delete]}
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [patch]}
  - {apiGroups: [tekton.dev], resources: [taskruns, taskruns/status, pipelineruns], verbs: [patch]}
  - {apiGroups: [sparkoperator.k8s.io], resources: [sparkapplications, sparkapplications/status], verbs: [patch]}
  - {apiGroups: [batch.volcano.sh], resources: [jobs/status], verbs: [patch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [patch]}
{{- include "jobwarden.bindings" (list . "act" (.Values.namespaces | default $everywhere)) }}
{{- end }}
{{- if (.Values.quarantine).enabled }}
{{ include "jobwarden.clusterRole" (list . "quarantine") }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
{{- include "jobwarden.bindings" (list . "quarantine" $everywhere) }}
{{- end }}
{{- with .Values.runnerPools.namespaces }}
{{ include "jobwarden.clusterRole" (list $ "runner-pools") }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create]}
  - {apiGroups: [jobwarden.dev], resources: [runnerpools], verbs: [patch]}
{{- include "jobwarden.bindings" (list $ "runner-pools" .) }}
{{- end }}
{{ include "jobwarden.clusterRole" (list . "view") }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [jobwarden.dev], resources: [jobguards, jobpolicies, runnerpools], verbs: [get, list, watch]}
{{ include "jobwarden.clusterRole" (list . "edit") }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [jobwarden.dev], resources: [runnerpools, runnerpools/scale], verbs: [get, create, update, patch, delete]}
{{ include "jobwarden.clusterRole" (list . "admin") }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [jobwarden.dev], resources: [jobpolicies], verbs: [create, update, patch, delete]}
