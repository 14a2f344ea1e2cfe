workload:
  apiVersion: tekton.dev/v1
  kind: TaskRun
  metadata: {name: build}
  spec: {taskRef: {name: build}}
  status: {conditions: [{type: Succeeded, status: Unknown, reason: Running}]}
onceStopped: {status: {conditions: [{type: Succeeded, status: "False", reason: TaskRunCancelled}]}}
cases:
  - {name: it failed and was retried, pods: [is: failed, is: running], verdict: Running}
  - {name: its pod cannot start, pods: [is: without its image], verdict: Stuck/ImageUnavailable}
  - {name: created as pending, patch: {spec: {status: TaskRunPending}}, verdict: Waiting/Suspended}
  - {name: run by another controller, patch: {spec: {managedBy: example.com/other}}, verdict: Waiting/ManagedElsewhere}
  - name: it timed out
    patch: {status: {conditions: [{type: Succeeded, status: "False", reason: TaskRunTimeout}]}}
    verdict: Failed/DeadlineExceeded
  - name: Tekton gave up on its image, and deleted the pod
    patch:
      status:
        conditions:
          - type: Succeeded
            status: "False"
            reason: TaskRunImagePullFailed
            message: 'The pod errored with the message: "failed to resolve reference: r.example/a:1: not found."'
    verdict: Failed/ImageUnavailable
  - name: its pod was refused
    patch:
      status:
        conditions:
          - type: Succeeded
            status: "False"
            reason: PodAdmissionFailed
            message: 'pods "build-pod" is forbidden: violates PodSecurity "restricted:latest"'
    verdict: Failed/PodsRefused
  - name: only a sidecar failed
    patch: {status: {conditions: [{type: Succeeded, status: "True", reason: Succeeded}]}}
    pods: [is: failed]
    verdict: Succeeded
