# ../train_job.rs supplements it, and reads its pod sets.
apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: trainjobs.trainer.kubeflow.org
spec:
  group: trainer.kubeflow.org
  kind: TrainJob
  succeeded: object.status.conditions.exists(c, c.type == 'Complete' && c.status == 'True')
  failed: object.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True')
  seen: size(object.status.jobsStatus) > 0 || size(object.status.conditions) > 0
  managedBy: "object.spec.managedBy == 'trainer.kubeflow.org/trainjob-controller' ? '' : object.spec.managedBy"
  actions:
    fail:
      status:
        conditions:
          - {type: Failed, status: "True", reason: $(reason), message: $(message), lastTransitionTime: $(now)}
    suspend: {spec: {suspend: true}}
    resume: {spec: {suspend: false}}
  operator:
    lease: {name: trainer.kubeflow.org}
    deployment:
      selector:
        matchLabels: {app.kubernetes.io/component: manager}
        matchExpressions:
          - {key: app.kubernetes.io/name, operator: In, values: [trainer, kubeflow-trainer]}
