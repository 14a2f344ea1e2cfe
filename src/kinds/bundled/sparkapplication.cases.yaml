workload:
  apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  metadata: {name: etl}
  spec: {type: Scala}
  status: {applicationState: {state: RUNNING}}
cases:
  - name: an executor failed and was replaced
    pods:
      - &driver {is: running, metadata: {uid: driver, labels: {spark-role: driver}}}
      - is: failed
        metadata: &executor
          labels: {spark-role: executor, sparkoperator.k8s.io/app-name: etl}
          ownerReferences: [{apiVersion: v1, kind: Pod, name: pod-0, uid: driver, controller: true}]
      - {is: running, metadata: *executor}
    verdict: Running
  - name: one executor cannot start while another works
    pods: [*driver, {is: without its image, metadata: *executor}, {is: running, metadata: *executor}]
    verdict: Running
  - name: no executor can start
    pods: [*driver, {is: without its image, metadata: *executor}]
    verdict: Stuck/ImageUnavailable
  - name: its driver failed and will be run again
    patch: {status: {applicationState: {state: FAILING}}}
    pods: [is: failed]
    verdict: Waiting/Starting
  - {name: suspended, patch: {spec: {suspend: true}}, verdict: Waiting/Suspended}
  - name: its driver failed
    patch: {status: {applicationState: {state: FAILED}}}
    pods: [is: failed]
    verdict: Failed/ExitedNonZero
  - {name: done, patch: {status: {applicationState: {state: COMPLETED}}}, verdict: Succeeded}
