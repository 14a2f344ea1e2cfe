apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: taskruns.tekton.dev
spec:
  group: tekton.dev
  kind: TaskRun
  versions: [v1]
  shortNames: [tr]
  workContainers: [step-*]
  helperContainers: [sidecar-*]
  succeeded: object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'True')
  failed: object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'False')
  suspended: object.spec.status == 'TaskRunPending'
  message: object.status.conditions.filter(c, c.type == 'Succeeded')[0].message
  reason: >-
    object.status.conditions.filter(c, c.type == 'Succeeded').map(c,
    c.reason == 'TaskRunTimeout' ? 'DeadlineExceeded'
    : c.reason in ['TaskRunValidationFailed', 'TaskValidationFailed'] ? 'ValidationFailed' : c.reason)[0]
  refusal: object.status.conditions.filter(c, c.reason == 'ExceededResourceQuota')[0].message
  endedAt: object.status.completionTime
  managedBy: "object.spec.managedBy == 'tekton.dev/pipeline' ? '' : object.spec.managedBy"
  actions:
    fail: {spec: {status: TaskRunCancelled, statusMessage: $(message)}}
    retry: RestartPods
  operator:
    lease: {name: tekton-pipelines-controller.github.com.tektoncd.pipeline.pkg.reconciler.taskrun.reconciler.00-of-01}
    deployment:
      selector:
        matchLabels: {app.kubernetes.io/name: controller, app.kubernetes.io/part-of: tekton-pipelines}
