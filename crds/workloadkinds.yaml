---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workloadkinds.jobwarden.dev
spec:
  group: jobwarden.dev
  names:
    categories:
    - jobwarden
    kind: WorkloadKind
    plural: workloadkinds
    singular: workloadkind
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Declares a kind of workload. It has the name of that kind's CRD.
        properties:
          spec:
            description: >-
              Each expression is CEL, in which `object` is the workload. One that meets a
              missing field is false, or has no value.
            properties:
              actions:
                description: What may be done to it. An action that is not declared is `Skipped`.
                properties:
                  fail:
                    description: >-
                      The merge patch for `Fail`. Its strings may hold `$(message)`, `$(reason)` and
                      `$(now)`, and `status.conditions` is merged by type. If it writes the status,
                      jobwarden then deletes the pods. Otherwise stopping them is left to the operator.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  failUnstarted:
                    description: >-
                      The merge patch for `Fail` while `unstarted` holds. Neither it nor `fail` may
                      then write the status. Whatever end follows it counts as a failure.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  resume:
                    description: The merge patch that undoes `suspend`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  retry:
                    description: "`DeletePod`: its operator remakes, at no cost, a pod that is deleted before it has started. `RestartPods`: it also writes its verdict to the status subresource before it acts on it, and remakes any pod that is missing."
                    enum:
                    - DeletePod
                    - RestartPods
                    type: string
                  suspend:
                    description: The merge patch that stops it for `Park`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              children:
                description: >-
                  The kinds, as `Kind` or `Kind.group`, that its operator makes as parts of it.
                  One that it controls loses its own guard.
                items:
                  type: string
                type: array
              endedAt:
                description: "An expression: when it ended. Absent: the time of its final condition, or else of the last write to its status."
                type: string
              expendableRoles:
                description: >-
                  Roles in which one pod's trouble holds nothing up while another works, and
                  whose failures count toward no rule.
                items:
                  type: string
                type: array
              failed:
                description: "An expression: whether it has failed for good."
                type: string
              group:
                description: The kind's API group.
                type: string
              helperContainers:
                description: >-
                  Containers that log whether or not the work goes on. Their lines are no sign of
                  progress while another container of their pod works. `*` stands for any text.
                items:
                  type: string
                type: array
              kind:
                description: The kind, which has to be namespaced.
                type: string
              managedBy:
                description: "An expression: the controller that runs it in place of its own operator, or an empty string."
                type: string
              message:
                description: "An expression: what its operator says of its end or its wait. Absent: the message of its final condition."
                type: string
              minPods:
                description: "An expression: the fewest pods with which it can run. Absent: all those of `podSets`."
                type: string
              operator:
                description: >-
                  Where to see that its operator is alive. jobwarden keeps an `OperatorProbe` for
                  it.
                properties:
                  deployment:
                    description: The operator's Deployment, which decides when there is no Lease.
                    properties:
                      name:
                        description: The Deployment's name.
                        type: string
                      namespace:
                        description: "Absent: any namespace."
                        type: string
                      selector:
                        description: >-
                          Selects Deployments by their own labels. One available replica among them is
                          enough.
                        properties:
                          matchExpressions:
                            description: Requirements that must all hold.
                            items:
                              properties:
                                key:
                                  description: The label's name.
                                  type: string
                                operator:
                                  description: How the label relates to `values`.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: Required for `In` and `NotIn`, and empty otherwise.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            maxItems: 64
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: Labels that must all be present with these values.
                            type: object
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give either a name or a selector
                      rule: has(self.name) != has(self.selector)
                  lease:
                    description: The operator's leader-election Lease.
                    properties:
                      name:
                        description: The Lease's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: "Absent: any namespace."
                        type: string
                    required:
                    - name
                    type: object
                  timeout:
                    description: >-
                      How long the operator may be silent, or owe a workload a change. Defaults to
                      `1m`.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: it must be a duration such as 90s, 1h30m or 7d
                      rule: >-
                        self != '' &&
                        self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
                type: object
              ownRetries:
                description: >-
                  The setting with which its own operator retries it. `RetriesProtected`
                  recommends that while jobwarden has no restart for it.
                type: string
              passingState:
                description: "An expression: its state, if its operator leaves that by itself within minutes, or else an empty string. After an hour in it, it is `Stalled`."
                type: string
              podLabel:
                description: >-
                  A label of its pods that holds the workload's name. The pods that it controls
                  belong to it in any case. One that has only the label is reported on, and causes
                  no action.
                type: string
              podSets:
                description: "An expression: a list of maps with a `name`, a `count`, a pod `template`, and optionally a `minCount` of pods in that role that it cannot do without. They give its resources, and an edit to a template releases it. Absent: any edit to its spec does."
                type: string
              queued:
                description: "An expression: whether it waits for its turn."
                type: string
              reason:
                description: "An expression: why it ended, in one word. `DeadlineExceeded` and `ValidationFailed` are understood. Absent: the reason of its final condition."
                type: string
              refusal:
                description: "An expression: the error with which the API server refuses its pods, for an operator that keeps that in the status."
                type: string
              roleLabel:
                description: A label of its pods that holds their role.
                type: string
              seen:
                description: "An expression: whether its operator has taken it up. Absent: whether it has a status."
                type: string
              shortNames:
                description: Other names for the kind on jobwarden's command line.
                items:
                  type: string
                type: array
              startedAt:
                description: "An expression: when it started, in RFC 3339. Absent: `status.startTime`."
                type: string
              stoppedByDefault:
                description: "Whether a policy with no `kinds` may fail or park it. Absent: only one that has it or `*` among its `kinds` may."
                type: boolean
              succeeded:
                description: "An expression: whether it has succeeded."
                type: string
              suspended:
                description: "An expression: whether it has been told not to run. Absent: whether it holds all that `actions.suspend` writes."
                type: string
              unknownState:
                description: "An expression: its state, if that is one that this declaration was not written for, or else an empty string. No rule fails or parks it meanwhile."
                type: string
              unstarted:
                description: "An expression: whether it is sure to have begun none of its work. `actions.failUnstarted` needs it."
                type: string
              versions:
                description: "The versions that the expressions can read, the preferred one first. Absent: the one that the cluster prefers."
                items:
                  type: string
                type: array
              workContainers:
                description: >-
                  Containers that go on with the work after a pod's default container has ended,
                  and so are no sidecars. `*` stands for any text.
                items:
                  type: string
                type: array
            required:
            - failed
            - group
            - kind
            - succeeded
            type: object
          status:
            description: Whether the declaration is in use.
            properties:
              conditions:
                default: []
                description: "`Ready` is False, and says what to do, for the reasons `Invalid`, `NotInstalled`, `Forbidden` and `ExpressionFailed`."
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      default: 0
                      description: The `metadata.generation` that this was computed from.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: WorkloadKind
        type: object
    served: true
    storage: true
    subresources:
      status: {}
