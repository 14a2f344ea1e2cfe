# ../kubeflow.rs supplements it.
apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: mpijobs.kubeflow.org
spec:
  group: kubeflow.org
  kind: MPIJob
  succeeded: object.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'True')
  failed: object.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True')
  seen: has(object.status.startTime) || has(object.status.lastReconcileTime) || size(object.status.conditions) > 0
  # Its present state is its last condition.
  unknownState: >-
    [object.status.conditions[size(object.status.conditions) - 1]].filter(c, c.status == 'True' &&
    !(c.type in ['Created', 'Running', 'Restarting', 'Suspended', 'Succeeded', 'Failed']))[0].type
  managedBy: >-
    object.spec.runPolicy.managedBy in ['kubeflow.org/training-operator', 'kubeflow.org/mpi-operator']
    ? '' : object.spec.runPolicy.managedBy
  podSets: >-
    object.spec.mpiReplicaSpecs.map(role, {
    'name': role,
    'count': object.spec.mpiReplicaSpecs[role].?replicas.orValue(1),
    'minCount': role == 'Worker' ? null : object.spec.mpiReplicaSpecs[role].?replicas.orValue(1),
    'template': object.spec.mpiReplicaSpecs[role].?template.orValue({})})
  # For elastic Horovod. It counts the launcher.
  minPods: object.spec.runPolicy.schedulingPolicy.minAvailable
  ownRetries: runPolicy.backoffLimit, which its launcher's Job has. Each lost worker uses one try
  actions:
    fail:
      status:
        completionTime: $(now)
        conditions:
          - type: Failed
            status: "True"
            reason: $(reason)
            message: $(message)
            lastTransitionTime: $(now)
            lastUpdateTime: $(now)
    suspend: {spec: {runPolicy: {suspend: true}}}
    resume: {spec: {runPolicy: {suspend: false}}}
    retry: RestartPods
  operator:
    lease: {name: mpi-operator}
    deployment:
      selector:
        matchLabels: {app: mpi-operator}
