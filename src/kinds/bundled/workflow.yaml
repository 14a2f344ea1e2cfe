apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: workflows.argoproj.io
spec:
  group: argoproj.io
  kind: Workflow
  versions: [v1alpha1]
  shortNames: [wf]
  # One of them saves a step's outputs once that has ended.
  workContainers: [wait, supervisor]
  helperContainers: [wait, supervisor, artifact-plugin-*]
  succeeded: object.status.phase == 'Succeeded'
  failed: object.status.phase in ['Failed', 'Error']
  # spec.suspend and a suspend step only hold later steps back.
  suspended: >-
    (object.spec.suspend ||
    object.status.nodes.exists(n, object.status.nodes[n].type == 'Suspend' && object.status.nodes[n].phase == 'Running')) &&
    !has(object.status.compressedNodes) && !has(object.status.offloadNodeStatusVersion) &&
    !(has(object.status.nodes) &&
    object.status.nodes.exists(n, object.status.nodes[n].type == 'Pod' && object.status.nodes[n].?phase.orValue('') in ['Pending', 'Running']))
  # For a semaphore, a mutex or the controller's limit on parallel workflows. status.synchronization does not tell, since
  # a lock stays among its `waiting` once it is held.
  queued: >-
    object.status.phase == 'Pending' ||
    object.status.nodes.exists(n,
    has(object.status.nodes[n].synchronizationStatus) && object.status.nodes[n].phase == 'Pending' &&
    object.status.nodes[n].synchronizationStatus.waiting != '')
  unstarted: object.status.?phase.orValue('') in ['', 'Pending']
  unknownState: "object.status.phase in ['Pending', 'Running'] ? '' : object.status.phase"
  message: >-
    has(object.status.message) || object.status.phase != 'Running' ? object.status.message
    : object.status.nodes.filter(n, has(object.status.nodes[n].synchronizationStatus) && has(object.status.nodes[n].message))
    .map(n, object.status.nodes[n].message)[0]
  reason: >-
    object.status.message.startsWith('invalid spec') ? 'ValidationFailed'
    : object.status.message.matches('exceeded its deadline|Max duration limit exceeded') ? 'DeadlineExceeded' : ''
  refusal: >-
    object.status.nodes.filter(n,
    has(object.status.nodes[n].message) && object.status.nodes[n].?phase.orValue('') == 'Pending' &&
    object.status.nodes[n].message.contains(' is forbidden: ') && object.status.nodes[n].message.startsWith('pods "'))
    .map(n, object.status.nodes[n].message)[0]
  startedAt: object.status.startedAt
  endedAt: object.status.finishedAt
  actions:
    # Stop, unlike Terminate, runs its exit handlers.
    fail: {spec: {shutdown: Stop}}
    # Argo ignores Stop while it waits for its turn.
    failUnstarted: {spec: {shutdown: Terminate}}
    # ../argo.rs says how, since Argo starts its exit handlers before it writes.
    retry: RestartPods
  operator:
    lease: {name: workflow-controller}
    deployment:
      selector:
        matchLabels: {app: workflow-controller}
