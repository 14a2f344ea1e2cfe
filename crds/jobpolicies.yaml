---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobpolicies.jobwarden.dev
spec:
  group: jobwarden.dev
  names:
    categories:
    - jobwarden
    kind: JobPolicy
    plural: jobpolicies
    singular: jobpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.selected
      name: Selected
      type: integer
    - jsonPath: .status.phases.Stuck
      name: Stuck
      type: integer
    - jsonPath: .status.phases.Outdated
      name: Outdated
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="WebhooksReachable")].status
      name: Webhooks
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: Failure and liveness rules for the batch workloads of one namespace.
        properties:
          spec:
            description: >-
              Selects workloads in its namespace, and says what to do when they fail or get
              stuck.
            properties:
              includeRecommended:
                description: >-
                  Whether the recommended rules follow `rules`. Defaults to true only if there is
                  no `rules`.
                type: boolean
              keepFor:
                description: "How long a guard outlives its workload, such as `7d`, for `jobwarden why` and `jobwarden report`. Absent: it goes with its workload."
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: it must be a duration such as 90s, 1h30m or 7d
                  rule: >-
                    self != '' &&
                    self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
              kinds:
                description: "The kinds to select, as `Kind` or `Kind.group`, or `*` for all. Absent: all but `Pod`, and `Fail` and `Park` then apply only to Job, CronJob, JobSet, PyTorchJob, TFJob, XGBoostJob, MPIJob, TrainJob, RayJob and declared kinds with `stoppedByDefault`."
                items:
                  type: string
                maxItems: 256
                minItems: 1
                type: array
              maxFreeRetries:
                description: "Free retries for each workload. Absent: 5 for each pod that the workload runs at once, at its widest."
                format: int32
                minimum: 0.0
                type: integer
              mode:
                default: Audit
                description: "`Audit` records what would be done and does nothing. `Enforce` does it."
                enum:
                - Audit
                - Enforce
                type: string
              notify:
                description: >-
                  The receivers, by the names that the cluster's administrator gave them, that
                  are told when a workload fails, becomes `Stuck`, recovers or is parked.
                items:
                  maxLength: 63
                  minLength: 1
                  type: string
                maxItems: 8
                type: array
              priority:
                default: 0
                description: >-
                  Of several policies of one rank, the higher priority applies, and then the
                  first name.
                format: int32
                type: integer
              progress:
                description: "When a workload that runs has hung. Absent: it is never `NoProgress`."
                properties:
                  minTimeout:
                    description: "Reports a hang before `timeout` is over: after 20 signs, once the silence is five times the longest gap between two, and at least this long. Rules still wait for `timeout`. Absent: nothing is reported sooner."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: it must be a duration such as 90s, 1h30m or 7d
                      rule: >-
                        self != '' &&
                        self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
                  pattern:
                    description: "A regular expression for the lines of a log that are a sign. Absent: any line is."
                    maxLength: 256
                    minLength: 1
                    type: string
                  startTimeout:
                    description: >-
                      How long it may be silent until the first sign after a container has started.
                      Without `pattern`, that holds until a line comes this long after the start.
                      Defaults to `timeout`.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: it must be a duration such as 90s, 1h30m or 7d
                      rule: >-
                        self != '' &&
                        self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
                  stopPattern:
                    description: A regular expression for a line after which the workload may be silent.
                    maxLength: 256
                    minLength: 1
                    type: string
                  timeout:
                    description: >-
                      For how long none of its pods may show a sign of progress. The workload's
                      annotation `jobwarden.dev/progress-timeout` overrides this.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: it must be a duration such as 90s, 1h30m or 7d
                      rule: >-
                        self != '' &&
                        self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
                required:
                - timeout
                type: object
              rules:
                description: "For each finding, the first rule that matches, with its `for` and `count` met, decides. Absent: retry infrastructure failures and lost nodes. Empty: none."
                items:
                  properties:
                    action:
                      description: "`Report`: status, Event and metric only. `Retry`: replace the pod at no cost to the workload's own budget. `Fail`: end the workload as failed. `Park`: stop it until its template changes."
                      enum:
                      - Report
                      - Retry
                      - Fail
                      - Park
                      type: string
                    avoidNode:
                      description: "With `Retry`: whether the workload's later pods keep off the node that this one failed on. Defaults to true for `NodeRejectedPod`, `NodeCannotStartPod`, `NodePressure` and `HardwareFault`, and for the culprit of a hang or a collective timeout. Not for pools."
                      type: boolean
                    count:
                      description: How many pods, or runs of a CronJob, must match in a row. Defaults to 1.
                      format: int32
                      maximum: 100000.0
                      minimum: 1.0
                      type: integer
                    for:
                      description: >-
                        How long a finding that blocks must have held. Defaults to `stuckAfter`, and to
                        no time for `NoProgress`. It does not apply to a pod that has failed.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: it must be a duration such as 90s, 1h30m or 7d
                        rule: >-
                          self != '' &&
                          self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
                    keepNode:
                      description: "With `Retry`: once cluster-autoscaler or Karpenter has drained the workload to save money, its later pods carry that autoscaler's annotation against disruption. Not for pools."
                      type: boolean
                    match:
                      description: >-
                        Which findings the rule is for. Fields are ANDed, and the entries of a list are
                        ORed.
                      properties:
                        causes:
                          description: Causes, such as `ImageUnavailable`.
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        classes:
                          description: Classes of finding. Class `Waiting` matches only through `classes` or `causes`.
                          items:
                            enum:
                            - Waiting
                            - Infrastructure
                            - Spec
                            - Application
                            - Unknown
                            type: string
                          maxItems: 5
                          minItems: 1
                          type: array
                        containerReasons:
                          description: A container's waiting or terminated reason. `*` stands for any text.
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        containers:
                          description: >-
                            Names of containers at fault. `containerReasons` and `exitCodes` must hold for
                            the same container.
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        exitCodes:
                          description: A container's exit code. A container that exits 0 never matches.
                          properties:
                            operator:
                              description: Whether the exit code must be among `values`, or must not.
                              enum:
                              - In
                              - NotIn
                              type: string
                            values:
                              description: Exit codes.
                              items:
                                format: int32
                                type: integer
                              maxItems: 255
                              minItems: 1
                              type: array
                          required:
                          - operator
                          - values
                          type: object
                        kinds:
                          description: >-
                            Kinds of workload, such as `PipelineRun`. It only narrows the other fields. A
                            pipeline's step that had started is run again only by a rule that names its kind
                            here.
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        messagePatterns:
                          description: >-
                            Regular expressions (no look-around), searched for in what the pod, its
                            containers or the Event said.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 8
                          minItems: 1
                          type: array
                        outputPatterns:
                          description: >-
                            Regular expressions, searched for in a failed container's termination message,
                            and in the end of its log where that is read.
                          items:
                            maxLength: 256
                            minLength: 1
                            type: string
                          maxItems: 8
                          minItems: 1
                          type: array
                        podConditions:
                          description: Conditions of the pod.
                          items:
                            properties:
                              status:
                                description: Defaults to `True`.
                                enum:
                                - "True"
                                - "False"
                                - Unknown
                                type: string
                              type:
                                description: The condition's type, such as `DisruptionTarget`.
                                maxLength: 316
                                minLength: 1
                                type: string
                            required:
                            - type
                            type: object
                          maxItems: 64
                          minItems: 1
                          type: array
                        podReasons:
                          description: Values of `pod.status.reason`. `*` stands for any text.
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                        roles:
                          description: Replicated jobs, replica types or Ray groups. Case is ignored.
                          items:
                            type: string
                          maxItems: 64
                          minItems: 1
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: "match is empty: give it at least one field other than kinds"
                        rule: >-
                          has(self.classes) || has(self.causes) || has(self.podReasons) ||
                          has(self.podConditions) || has(self.containerReasons) || has(self.exitCodes) ||
                          has(self.containers) || has(self.roles) || has(self.messagePatterns) || has(self.outputPatterns)
                    maxRetries:
                      description: "With `Retry`: the most free retries that this rule gives a workload, within `maxFreeRetries`. Not for pools."
                      format: int32
                      minimum: 0.0
                      type: integer
                    mode:
                      description: "`Audit` records what this rule would do, and the other rules apply as if it were not there. A rule never enforces in a policy that is in `Audit`. Not for pools."
                      enum:
                      - Audit
                      - Enforce
                      type: string
                    moreMemory:
                      description: "With `Retry`: after `OutOfMemory`, raise the memory limit and request of the container that died. There is no free retry once they cannot be raised. Not for pools."
                      properties:
                        limitOnly:
                          description: >-
                            Leaves the request as it is, so that a queue such as Kueue still counts right.
                            That overcommits the node.
                          type: boolean
                        max:
                          description: The highest limit that a container is given, such as `64Gi`.
                          maxLength: 32
                          minLength: 1
                          type: string
                        percent:
                          description: By how much each step raises the limit. Defaults to 50.
                          format: int32
                          maximum: 1000.0
                          minimum: 1.0
                          type: integer
                      required:
                      - max
                      type: object
                    name:
                      description: >-
                        Shown in guards, Events and failure messages. Defaults to the rule's position,
                        such as `rule-1`.
                      maxLength: 63
                      minLength: 1
                      type: string
                    otherwise:
                      description: "With `Retry`: what is done in its place once no free retry is left, or where none can ever be given. Not for pools."
                      enum:
                      - Fail
                      - Park
                      type: string
                  required:
                  - action
                  - match
                  type: object
                maxItems: 32
                type: array
              selector:
                description: "Selects workloads by their labels. Absent: every workload."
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
              sidecars:
                description: "Names of the containers that only serve the work. `*` stands for any text. Absent: well-known mesh and proxy containers."
                items:
                  type: string
                maxItems: 64
                type: array
              stuckAfter:
                description: How long a finding must block before the workload is `Stuck`. Defaults to `1m`.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: it must be a duration such as 90s, 1h30m or 7d
                  rule: >-
                    self != '' &&
                    self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
              successWithin:
                description: "For a CronJob or a CronWorkflow: how long it may go without a successful run before it is `Overdue`, such as `26h`. Absent: for ever."
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: it must be a duration such as 90s, 1h30m or 7d
                  rule: >-
                    self != '' &&
                    self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
            type: object
          status:
            description: What the policy applies to, and whether it is valid.
            properties:
              conditions:
                default: []
                description: "`Ready` is False, and names the field, when the policy is invalid, has a rule that can never match, or names an unknown kind or a receiver that it may not use. `WebhooksReachable` is False when the API server cannot reach jobwarden's webhooks, and `ReceiversReachable` when a message cannot be delivered."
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
              phases:
                additionalProperties:
                  format: int32
                  type: integer
                default: {}
                description: Those workloads by phase.
                type: object
              selected:
                default: 0
                description: How many workloads this policy applies to.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: JobPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: false
    storage: false
