# Both the chart and `--webhook-url` register these, each adding clientConfig and namespaceSelector.
- name: pods.jobwarden.dev
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 3
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status], scope: Namespaced}
  matchConditions:
    - name: fails-the-pod-or-ends-a-deleted-one
      expression: >-
        has(object.status.phase) && (!has(oldObject.status.phase) || object.status.phase != oldObject.status.phase) &&
        (object.status.phase == 'Failed' || object.status.phase == 'Succeeded' && has(object.metadata.deletionTimestamp))
    - name: belongs-to-a-batch-workload
      expression: >-
        has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
        owner.kind in ['Job', 'PyTorchJob', 'TFJob', 'XGBoostJob', 'MPIJob', 'JAXJob', 'PaddleJob', 'RayCluster', 'TaskRun', 'Workflow'])
- name: replacements.jobwarden.dev
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 1
  reinvocationPolicy: IfNeeded
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
  matchConditions:
    - name: belongs-to-a-batch-workload
      expression: >-
        has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
        owner.kind in ['Job', 'PyTorchJob', 'TFJob', 'XGBoostJob', 'MPIJob', 'JAXJob', 'PaddleJob', 'RayCluster', 'TaskRun', 'Workflow'])
# Its change makes the API server call the one above again, so that a pod is steered after all other webhooks.
- name: steering.jobwarden.dev
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 1
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
  matchConditions:
    - name: is-to-be-steered
      expression: >-
        has(object.metadata.annotations) && 'jobwarden.dev/steering' in object.metadata.annotations
# These two hold the Job controller's verdict while a free retry is due. A healthy Job's writes match neither.
- name: charges.jobwarden.dev
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
  rules:
    - {apiGroups: [batch], apiVersions: [v1], operations: [UPDATE], resources: [jobs/status], scope: Namespaced}
  matchConditions:
    - name: is-the-job-controller
      expression: >-
        request.userInfo.username in ['system:serviceaccount:kube-system:job-controller', 'system:kube-controller-manager']
    - name: counts-another-failed-pod
      expression: >-
        object.?status.?uncountedTerminatedPods.?failed.orValue([]).exists(uid,
        !(uid in oldObject.?status.?uncountedTerminatedPods.?failed.orValue([])))
- name: peers.jobwarden.dev
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods], scope: Namespaced}
  matchConditions:
    - name: is-the-job-controller
      expression: >-
        request.userInfo.username in ['system:serviceaccount:kube-system:job-controller', 'system:kube-controller-manager']
    # On suspension and on scale-down, the Job controller takes the finalizer off first.
    - name: is-still-counted-by-its-job
      expression: >-
        'batch.kubernetes.io/job-tracking' in oldObject.metadata.?finalizers.orValue([]) &&
        !has(oldObject.metadata.deletionTimestamp)
# It holds an operator's verdict on a gang. Of a bundled kind, only the write that ends it or charges it a restart matches.
- name: verdicts.jobwarden.dev
  admissionReviewVersions: [v1]
  failurePolicy: Ignore
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
  rules:
    - {apiGroups: [jobset.x-k8s.io], apiVersions: ["*"], operations: [UPDATE], resources: [jobsets/status], scope: Namespaced}
    - apiGroups: [kubeflow.org]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pytorchjobs/status, tfjobs/status, xgboostjobs/status, mpijobs/status, jaxjobs/status, paddlejobs/status]
      scope: Namespaced
    - {apiGroups: [tekton.dev], apiVersions: [v1], operations: [UPDATE], resources: [taskruns/status], scope: Namespaced}
  matchConditions:
    # Before jobwarden stops a pod, it checks with a dry run that it would be asked.
    - name: is-no-persons
      expression: request.userInfo.username.startsWith('system:serviceaccount:') || request.dryRun
    - name: may-be-a-verdict
      expression: >-
        request.dryRun || !(request.resource.group in ['jobset.x-k8s.io', 'kubeflow.org', 'tekton.dev']) ||
        object.?status.?restartsCountTowardsMax.orValue(0) > oldObject.?status.?restartsCountTowardsMax.orValue(0) ||
        object.?status.?conditions.orValue([]).exists(it, it.type == 'Failed' && it.status == 'True' ||
        it.type == 'Succeeded' && it.status != 'Unknown')
# It matches only the dry run with which jobwarden checks that it is reached, and fails closed so that this gets the error.
- name: check.jobwarden.dev
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  timeoutSeconds: 3
  rules:
    - {apiGroups: [jobwarden.dev], apiVersions: [v1alpha1], operations: [CREATE], resources: [operatorprobes], scope: Cluster}
  objectSelector:
    matchLabels: {jobwarden.dev/webhook-check: NAMESPACE}
