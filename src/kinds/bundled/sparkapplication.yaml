apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: sparkapplications.sparkoperator.k8s.io
spec:
  group: sparkoperator.k8s.io
  kind: SparkApplication
  versions: [v1beta2]
  shortNames: [sparkapp]
  # An executor's controller is the driver's pod.
  podLabel: sparkoperator.k8s.io/app-name
  roleLabel: spark-role
  expendableRoles: [executor]
  succeeded: object.status.applicationState.state == 'COMPLETED'
  # FAILING and SUBMISSION_FAILED may still be retried.
  failed: object.status.applicationState.state == 'FAILED'
  unknownState: >-
    object.status.applicationState.state in ['SUBMITTED', 'RUNNING', 'SUBMISSION_FAILED', 'PENDING_RERUN', 'INVALIDATING',
    'SUCCEEDING', 'FAILING', 'SUSPENDING', 'SUSPENDED', 'RESUMING', 'UNKNOWN'] ? '' : object.status.applicationState.state
  passingState: >-
    [object.status.applicationState.state].filter(state, state in ['INVALIDATING', 'SUCCEEDING', 'SUSPENDING', 'RESUMING'])[0]
  message: object.status.applicationState.errorMessage
  refusal: >-
    object.status.applicationState.state in ['SUBMISSION_FAILED', 'PENDING_RERUN'] &&
    object.status.applicationState.errorMessage.contains(' is forbidden: ')
    ? object.status.applicationState.errorMessage : ''
  seen: object.status.applicationState.state != ''
  startedAt: object.status.lastSubmissionAttemptTime
  endedAt: object.status.terminationTime
  ownRetries: "restartPolicy: {type: OnFailure}, with onFailureRetries and onFailureRetryInterval"
  actions:
    fail:
      status:
        applicationState: {state: FAILED, errorMessage: $(message)}
        terminationTime: $(now)
    suspend: {spec: {suspend: true}}
    # With `false` we would manage the field, and need a second write to give it up. If that comes during spark-submit, its
    # operator submits it twice, and fails it.
    resume: {spec: {suspend: null}}
  operator:
    lease: {name: spark-operator-controller-lock}
    deployment:
      selector:
        matchLabels: {app.kubernetes.io/name: spark-operator, app.kubernetes.io/component: controller}
