# A dump with a kind that jobwarden does not know. Not for applying: see docs/declaring.md.
apiVersion: example.com/v1
kind: Render
metadata: {name: intro, namespace: studio, uid: intro, creationTimestamp: "2026-01-05T09:00:00Z"}
spec:
  workers: 1
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "registry.example/render:v2"}]
status: {state: Rendering}
---
apiVersion: example.com/v1
kind: Render
metadata: {name: credits, namespace: studio, uid: credits, creationTimestamp: "2026-01-05T09:20:00Z"}
spec:
  workers: 1
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: "registry.example/render:v1"}]
status: {state: Done}
---
apiVersion: v1
kind: Pod
metadata:
  name: intro-0
  namespace: studio
  uid: intro-0
  creationTimestamp: "2026-01-05T09:00:01Z"
  ownerReferences: [{apiVersion: example.com/v1, kind: Render, name: intro, uid: intro, controller: true}]
spec:
  nodeName: node-1
  restartPolicy: Never
  containers: [{name: main, image: "registry.example/render:v2"}]
status:
  phase: Pending
  containerStatuses:
    - name: main
      state:
        waiting: {reason: ErrImagePull, message: "registry.example/render:v2: not found"}
---
apiVersion: v1
kind: Event
metadata: {name: intro-0.1, namespace: studio}
involvedObject: {apiVersion: v1, kind: Pod, name: intro-0, uid: intro-0}
type: Normal
reason: BackOff
message: Back-off pulling image "registry.example/render:v2"
firstTimestamp: "2026-01-05T09:00:02Z"
lastTimestamp: "2026-01-05T09:20:01Z"
