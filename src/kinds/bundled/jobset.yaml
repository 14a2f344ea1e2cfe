# ../job_set.rs supplements it, and reads its pod sets.
apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: jobsets.jobset.x-k8s.io
spec:
  group: jobset.x-k8s.io
  kind: JobSet
  succeeded: object.status.conditions.exists(c, c.type == 'Completed' && c.status == 'True')
  failed: object.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True')
  seen: size(object.status.replicatedJobsStatus) > 0 || size(object.status.conditions) > 0
  managedBy: "object.spec.managedBy == 'jobset.sigs.k8s.io/jobset-controller' ? '' : object.spec.managedBy"
  actions:
    fail:
      status:
        terminalState: Failed
        conditions:
          - {type: Failed, status: "True", reason: $(reason), message: $(message), lastTransitionTime: $(now)}
    suspend: {spec: {suspend: true}}
    resume: {spec: {suspend: false}}
  operator:
    lease: {name: 6d4f6a47.jobset.x-k8s.io}
    deployment:
      selector:
        matchLabels: {app.kubernetes.io/name: jobset}
