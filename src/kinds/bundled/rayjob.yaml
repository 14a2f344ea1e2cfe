# ../ray.rs supplements it, and reads its pod sets.
apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: rayjobs.ray.io
spec:
  group: ray.io
  kind: RayJob
  succeeded: >-
    object.status.jobDeploymentStatus == 'Complete' && object.status.?jobStatus.orValue('') in ['', 'SUCCEEDED']
  # A job that was stopped is also Complete.
  failed: >-
    object.status.jobDeploymentStatus in ['Failed', 'ValidationFailed'] ||
    object.status.jobDeploymentStatus == 'Complete' && object.status.jobStatus in ['FAILED', 'STOPPED']
  unknownState: >-
    object.status.jobDeploymentStatus in ['', 'Initializing', 'Waiting', 'Running', 'Retrying', 'Suspending', 'Suspended'] ? ''
    : object.status.jobDeploymentStatus == 'Complete' ? 'Complete, ' + object.status.jobStatus
    : object.status.jobDeploymentStatus
  passingState: >-
    object.status.jobDeploymentStatus in ['Initializing', 'Retrying', 'Suspending'] ? object.status.jobDeploymentStatus
    : object.status.jobDeploymentStatus == 'Running' && object.status.jobStatus in ['SUCCEEDED', 'FAILED', 'STOPPED']
    ? 'Running, although its job is ' + object.status.jobStatus : ''
  reason: >-
    [object.status.?reason.orValue(''), object.status.?jobStatus.orValue(''), object.status.jobDeploymentStatus]
    .filter(word, word != '')[0]
  message: object.status.message
  endedAt: object.status.endTime
  seen: object.status.jobDeploymentStatus != ''
  managedBy: "object.spec.managedBy == 'ray.io/kuberay-operator' ? '' : object.spec.managedBy"
  ownRetries: backoffLimit, which makes the whole cluster anew
  actions:
    fail:
      status: {jobDeploymentStatus: Failed, jobStatus: FAILED, reason: $(reason), message: $(message), endTime: $(now)}
    suspend: {spec: {suspend: true}}
    resume: {spec: {suspend: false}}
  operator:
    lease: {name: ray-operator-leader}
    deployment:
      selector:
        matchExpressions:
          - {key: app.kubernetes.io/name, operator: In, values: [kuberay, kuberay-operator]}
