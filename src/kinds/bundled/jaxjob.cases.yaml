workload:
  apiVersion: kubeflow.org/v1
  kind: JAXJob
  metadata: {name: train}
  spec:
    jaxReplicaSpecs:
      Worker:
        replicas: 2
        template: {spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}
  status: {conditions: [{type: Created, status: "True"}]}
cases:
  - {name: all its pods run, pods: [is: running, is: running], verdict: Running}
  - {name: one pod cannot start, pods: [is: running, is: without its image], verdict: Stuck/ImageUnavailable}
  - {name: suspended, patch: {spec: {runPolicy: {suspend: true}}}, verdict: Waiting/Suspended}
  - name: run on another cluster
    patch: {spec: {runPolicy: {managedBy: kueue.x-k8s.io/multikueue}}}
    verdict: Waiting/ManagedElsewhere
  - name: a worker failed
    patch: {status: {conditions: [{type: Failed, status: "True"}]}}
    pods: [is: running, is: failed]
    verdict: Failed/ExitedNonZero
  - {name: done, patch: {status: {conditions: [{type: Succeeded, status: "True"}]}}, verdict: Succeeded}
