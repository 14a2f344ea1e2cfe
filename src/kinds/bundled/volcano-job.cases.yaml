workload:
  apiVersion: batch.volcano.sh/v1alpha1
  kind: Job
  metadata: {name: train}
  spec:
    minAvailable: 2
    tasks:
      - name: worker
        replicas: 3
        template: {spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}
  status: {state: {phase: Running}}
cases:
  - {name: a pod failed that it can do without, pods: [is: running, is: running, is: failed], verdict: Running}
  - {name: too many pods failed, pods: [is: running, is: failed, is: failed], verdict: Stuck/ExitedNonZero}
  - {name: its pods cannot start, pods: [is: without its image], verdict: Stuck/ImageUnavailable}
  - {name: aborted, patch: {status: {state: {phase: Aborted}}}, verdict: Waiting/Suspended}
  - {name: terminated, patch: {status: {state: {phase: Terminated}}}, pods: [is: failed], verdict: Failed/ExitedNonZero}
  - {name: done, patch: {status: {state: {phase: Completed}}}, verdict: Succeeded}
