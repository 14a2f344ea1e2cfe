apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: jobs.batch.volcano.sh
spec:
  group: batch.volcano.sh
  kind: Job
  versions: [v1alpha1]
  shortNames: [vcjob, vj]
  roleLabel: volcano.sh/task-spec
  succeeded: object.status.state.phase == 'Completed'
  failed: object.status.state.phase in ['Failed', 'Terminated']
  # Only a Command aborts or resumes it, and each resumption uses up a retry. So it cannot be parked.
  suspended: object.status.state.phase in ['Aborting', 'Aborted']
  unknownState: >-
    object.status.state.phase in ['Pending', 'Running', 'Restarting', 'Aborting', 'Aborted', 'Completing', 'Terminating']
    ? '' : object.status.state.phase
  passingState: "[object.status.state.phase].filter(phase, phase in ['Restarting', 'Aborting', 'Completing', 'Terminating'])[0]"
  message: >-
    has(object.status.state.message) || object.status.state.phase != 'Failed' ? object.status.state.message
    : 'It had been restarted ' + string(object.status.retryCount) + ' times'
  reason: object.status.state.reason
  seen: object.status.state.phase != ''
  # A restart begins anew.
  startedAt: object.status.state.lastTransitionTime
  endedAt: object.status.state.lastTransitionTime
  podSets: >-
    object.spec.tasks.map(task,
    {'name': task.?name.orValue('main'), 'count': task.?replicas.orValue(0), 'template': task.template})
  # A task that depends on another has no pods until that one runs.
  minPods: "object.spec.tasks.exists(task, has(task.dependsOn)) ? 1 : object.spec.minAvailable"
  ownRetries: "policies: [{events: [PodEvicted, PodFailed], action: RestartJob}], with maxRetry"
  actions:
    fail:
      status:
        state: {phase: Failed, reason: $(reason), message: $(message), lastTransitionTime: $(now)}
  operator:
    lease: {name: vc-controller-manager}
    deployment:
      selector:
        matchLabels: {app: volcano-controller}
