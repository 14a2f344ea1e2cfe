apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: pipelineruns.tekton.dev
spec:
  group: tekton.dev
  kind: PipelineRun
  versions: [v1]
  shortNames: [pr]
  children: [TaskRun]
  succeeded: object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'True')
  failed: object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'False')
  # It cannot be made pending once it has started, so it cannot be parked.
  suspended: object.spec.status == 'PipelineRunPending'
  message: object.status.conditions.filter(c, c.type == 'Succeeded')[0].message
  reason: >-
    object.status.conditions.filter(c, c.type == 'Succeeded').map(c,
    c.reason == 'PipelineRunTimeout' ? 'DeadlineExceeded'
    : c.reason in ['PipelineValidationFailed', 'PipelineInvalidGraph', 'ParameterMissing', 'InvalidWorkspaceBindings']
    ? 'ValidationFailed' : c.reason)[0]
  endedAt: object.status.completionTime
  managedBy: "object.spec.managedBy == 'tekton.dev/pipeline' ? '' : object.spec.managedBy"
  actions:
    # Its finally tasks still run.
    fail: {spec: {status: CancelledRunFinally}}
  operator:
    lease: {name: tekton-pipelines-controller.github.com.tektoncd.pipeline.pkg.reconciler.taskrun.reconciler.00-of-01}
    deployment:
      selector:
        matchLabels: {app.kubernetes.io/name: controller, app.kubernetes.io/part-of: tekton-pipelines}
