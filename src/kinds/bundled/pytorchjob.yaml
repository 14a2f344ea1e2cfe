# ../kubeflow.rs supplements it.
apiVersion: jobwarden.dev/v1alpha1
kind: WorkloadKind
metadata:
  name: pytorchjobs.kubeflow.org
spec:
  group: kubeflow.org
  kind: PyTorchJob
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
    object.spec.pytorchReplicaSpecs.map(role, {
    'name': role,
    'count': object.spec.pytorchReplicaSpecs[role].?replicas.orValue(1),
    'minCount': role == 'Worker' ? null : object.spec.pytorchReplicaSpecs[role].?replicas.orValue(1),
    'template': object.spec.pytorchReplicaSpecs[role].?template.orValue({})})
  minPods: >-
    has(object.spec.elasticPolicy.minReplicas) ? object.spec.elasticPolicy.minReplicas : object.spec.elasticPolicy.maxReplicas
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
    lease: {name: 1ca428e5.training-operator.kubeflow.org}
    deployment:
      selector:
        matchLabels: {control-plane: kubeflow-training-operator}
