---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodeguards.jobwarden.dev
spec:
  group: jobwarden.dev
  names:
    categories:
    - jobwarden
    kind: NodeGuard
    plural: nodeguards
    singular: nodeguard
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.cause
      name: Cause
      type: string
    - jsonPath: .status.workloads
      name: Workloads
      type: integer
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .status.lastFault
      name: Last-Fault
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          jobwarden's verdict on one node, while that has had a fault in the last 28
          days. It has the node's name.
        properties:
          spec:
            description: Names the node.
            properties:
              nodeUid:
                description: Tells the node from an earlier one of the same name.
                type: string
            required:
            - nodeUid
            type: object
          status:
            description: The verdict and its evidence.
            properties:
              cause:
                description: The cause of the latest fault.
                type: string
              faults:
                description: >-
                  One for each of the latest 32 workloads that were hit in the last hour, oldest
                  first.
                items:
                  properties:
                    cause:
                      description: The pod's cause.
                      type: string
                    cleared:
                      description: "Of a condition of the node's own: when it was seen to have ended. It stays on record for 28 days from then."
                      format: date-time
                      type: string
                    evidence:
                      description: "Why it is laid to the node: the kubelet's `Rejection`, a `NodeCondition`, a failed `StartUp`, the container's own `Output`, or a retry that `SucceededElsewhere`."
                      enum:
                      - Output
                      - SucceededElsewhere
                      - StartUp
                      - NodeCondition
                      - Rejection
                      type: string
                    message:
                      description: What happened, to which pod.
                      type: string
                    namespace:
                      description: The workload's namespace. Empty for a condition of the node's own.
                      type: string
                    time:
                      description: When the pod failed or was first blocked, or when the condition began.
                      format: date-time
                      type: string
                    workload:
                      description: The workload, as `Kind/name`. A CronJob stands for all its runs.
                      type: string
                  required:
                  - cause
                  - message
                  - namespace
                  - time
                  - workload
                  type: object
                type: array
              forgiven:
                description: Faults up to this time no longer count, since the node was released then.
                format: date-time
                type: string
              lastFault:
                description: >-
                  The latest of those that count against the node. While there is one, workloads
                  of several pods prefer other nodes.
                format: date-time
                type: string
              message:
                description: What was seen, and what follows from it.
                type: string
              needed:
                description: >-
                  A workload that could not be placed without the node. That keeps it out of
                  quarantine for an hour.
                properties:
                  by:
                    description: The workload, as `Kind/name`.
                    type: string
                  time:
                    description: When it waited.
                    format: date-time
                    type: string
                required:
                - by
                - time
                type: object
              phase:
                description: "`Suspect`: the node is taken to be at fault, and new pods prefer others. `Quarantined`: it has jobwarden's taint."
                enum:
                - Watched
                - Suspect
                - Quarantined
                type: string
              quarantine:
                description: The latest quarantine.
                properties:
                  count:
                    description: How many there have been in a row. Each lasts twice as long as the one before.
                    format: int32
                    type: integer
                  until:
                    description: When it ends, also if the taint is off for the time being.
                    format: date-time
                    type: string
                required:
                - count
                - until
                type: object
              record:
                description: "Up to four faults of the last 28 days, oldest first: the latest that the node has reported, and each namespace's."
                items:
                  properties:
                    cause:
                      description: The pod's cause.
                      type: string
                    cleared:
                      description: "Of a condition of the node's own: when it was seen to have ended. It stays on record for 28 days from then."
                      format: date-time
                      type: string
                    evidence:
                      description: "Why it is laid to the node: the kubelet's `Rejection`, a `NodeCondition`, a failed `StartUp`, the container's own `Output`, or a retry that `SucceededElsewhere`."
                      enum:
                      - Output
                      - SucceededElsewhere
                      - StartUp
                      - NodeCondition
                      - Rejection
                      type: string
                    message:
                      description: What happened, to which pod.
                      type: string
                    namespace:
                      description: The workload's namespace. Empty for a condition of the node's own.
                      type: string
                    time:
                      description: When the pod failed or was first blocked, or when the condition began.
                      format: date-time
                      type: string
                    workload:
                      description: The workload, as `Kind/name`. A CronJob stands for all its runs.
                      type: string
                  required:
                  - cause
                  - message
                  - namespace
                  - time
                  - workload
                  type: object
                type: array
              released:
                description: The value of the annotation `jobwarden.dev/release` that was last acted on.
                type: string
              since:
                description: When the phase began.
                format: date-time
                type: string
              workloads:
                description: How many of the workloads in `faults` count against the node.
                format: int32
                type: integer
            required:
            - message
            - phase
            - since
            - workloads
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: NodeGuard
        type: object
    selectableFields:
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
