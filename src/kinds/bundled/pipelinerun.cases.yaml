workload:
  apiVersion: tekton.dev/v1
  kind: PipelineRun
  metadata: {name: ci}
  spec: {pipelineRef: {name: ci}}
  status: {conditions: [{type: Succeeded, status: Unknown, reason: Running}]}
onceStopped: {status: {conditions: [{type: Succeeded, status: "False", reason: Cancelled}]}}
cases:
  - name: a task runs
    child: &task
      apiVersion: tekton.dev/v1
      kind: TaskRun
      metadata: {name: ci-build}
    pods: [is: running]
    verdict: Running
  - {name: a task cannot start, child: *task, pods: [is: without its image], verdict: Stuck/ImageUnavailable}
  - name: between two tasks
    child: {<<: *task, status: {conditions: [{type: Succeeded, status: "True", reason: Succeeded}]}}
    pods: [is: succeeded]
    verdict: Waiting/Starting
  - name: a task was given up, and its pod is left
    child: {<<: *task, status: {conditions: [{type: Succeeded, status: "False", reason: FailureIgnored}]}}
    pods: [is: without its image]
    verdict: Waiting/Starting
  - name: a task waits for the quota
    child:
      <<: *task
      status:
        conditions:
          - type: Succeeded
            status: Unknown
            reason: ExceededResourceQuota
            message: 'pods "a" is forbidden: exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2'
    verdict: Waiting/QuotaFull
  - {name: created as pending, patch: {spec: {status: PipelineRunPending}}, verdict: Waiting/Suspended}
  - name: a task failed
    patch: {status: {conditions: [{type: Succeeded, status: "False", reason: Failed}]}}
    child: {<<: *task, status: {conditions: [{type: Succeeded, status: "False", reason: Failed}]}}
    pods: [is: failed]
    verdict: Failed/ExitedNonZero
