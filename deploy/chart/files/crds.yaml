---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterjobpolicies.jobwarden.dev
spec:
  group: jobwarden.dev
  names:
    categories:
    - jobwarden
    kind: ClusterJobPolicy
    plural: clusterjobpolicies
    singular: clusterjobpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.overridable
      name: Overridable
      type: boolean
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
        description: Failure and liveness rules for batch workloads across namespaces.
        properties:
          spec:
            description: >-
              Selects workloads in any namespace, and says what to do when they fail or get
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
              namespaceSelector:
                description: "Selects namespaces by their labels. Absent: every namespace."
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
              overridable:
                default: true
                description: >-
                  Whether a `JobPolicy` or the `jobwarden.dev/ignore` annotation may override
                  this policy.
                type: boolean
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
        title: ClusterJobPolicy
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: jobguards.jobwarden.dev
spec:
  group: jobwarden.dev
  names:
    categories:
    - jobwarden
    kind: JobGuard
    plural: jobguards
    shortNames:
    - jg
    singular: jobguard
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.cause
      name: Cause
      type: string
    - jsonPath: .status.freeRetries
      name: Free-Retries
      type: integer
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .status.policy
      name: Policy
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .status.workloadDeleted
      name: Deleted
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: jobwarden's verdict on one workload. Only jobwarden writes it.
        properties:
          spec:
            description: "Names the workload. A guard grants nothing: authority comes from policies."
            properties:
              workload:
                description: The workload, in the guard's namespace.
                properties:
                  apiVersion:
                    description: The workload's group and version.
                    type: string
                  kind:
                    description: The workload's kind.
                    type: string
                  name:
                    description: The workload's name.
                    type: string
                  uid:
                    description: Tells the workload from an earlier one of the same name.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                - uid
                type: object
            required:
            - workload
            type: object
          status:
            description: The verdict and its evidence.
            properties:
              avoidedNodes:
                description: The latest 10 nodes that its new pods keep off, since a pod failed there.
                items:
                  properties:
                    cause:
                      description: Why a pod failed there.
                      type: string
                    lifted:
                      description: >-
                        True once a pod has waited too long for another node, or was refused. The node
                        is then no longer avoided.
                      type: boolean
                    name:
                      description: The node's name.
                      type: string
                    repeated:
                      description: True if a later pod has failed there too.
                      type: boolean
                    since:
                      description: When it did. The node is avoided for an hour from then.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - name
                  - since
                  type: object
                type: array
              cause:
                description: The finding that best explains the phase. An open set of strings.
                type: string
              class:
                description: Whose fault the cause is.
                enum:
                - Waiting
                - Infrastructure
                - Spec
                - Application
                - Unknown
                type: string
              conditions:
                default: []
                description: "`Progressing`, `OperatorAlive`, `ResourcesValid`, `RetriesProtected`, `Outdated`, and under a policy with `progress`, `ProgressWatched`."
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
              culprit:
                description: >-
                  The pod that the others were waiting for, in the latest hang or collective
                  timeout. Absent where none stood out.
                properties:
                  cause:
                    description: "`NoProgress` for a hang. For a collective timeout, the cause with which its peers failed."
                    type: string
                  evidence:
                    description: "How it stands out: it `LagsInSequence` of NCCL's collectives, it alone `PrintedNoTimeout`, or it `WentSilentFirst`."
                    enum:
                    - LagsInSequence
                    - PrintedNoTimeout
                    - WentSilentFirst
                    type: string
                  lines:
                    description: "What shows that: a line of its own log if it has one, and then one of each of up to three peers."
                    items:
                      properties:
                        pod:
                          description: The pod that printed it.
                          type: string
                        text:
                          description: The line.
                          type: string
                      required:
                      - pod
                      - text
                      type: object
                    type: array
                  node:
                    description: Its node.
                    type: string
                  pod:
                    description: The pod.
                    type: string
                  time:
                    description: When it was named.
                    format: date-time
                    type: string
                required:
                - cause
                - evidence
                - lines
                - node
                - pod
                - time
                type: object
              decision:
                description: What a rule asks for now, and what came of it.
                properties:
                  action:
                    description: The rule's action.
                    enum:
                    - Report
                    - Retry
                    - Fail
                    - Park
                    type: string
                  message:
                    description: What was done, or why not.
                    type: string
                  outcome:
                    description: "`Taken`, `Audited` (the policy is in `Audit`), `Delayed` (it will be taken), `Skipped` (it is not safe), `Refused` (by the API server or its admission) or `Undone` (by another controller). The last two are tried again, with backoff."
                    enum:
                    - Taken
                    - Audited
                    - Delayed
                    - Skipped
                    - Refused
                    - Undone
                    type: string
                  rule:
                    description: The rule's name.
                    type: string
                required:
                - action
                - message
                - outcome
                - rule
                type: object
              freeRetries:
                default: 0
                description: >-
                  How many pods were replaced, or whole restarts made, at no cost to the
                  workload's own budget.
                format: int32
                type: integer
              history:
                description: The latest 20 findings and actions, oldest first. They outlive pods and Events.
                items:
                  properties:
                    cause:
                      description: >-
                        The finding's cause, or one of `Recovered`, `Released`, `ResourcesChanged` and
                        `Succeeded`.
                      type: string
                    decision:
                      description: What a rule asked for, and what came of it.
                      properties:
                        action:
                          description: The rule's action.
                          enum:
                          - Report
                          - Retry
                          - Fail
                          - Park
                          type: string
                        message:
                          description: What was done, or why not.
                          type: string
                        outcome:
                          description: "`Taken`, `Audited` (the policy is in `Audit`), `Delayed` (it will be taken), `Skipped` (it is not safe), `Refused` (by the API server or its admission) or `Undone` (by another controller). The last two are tried again, with backoff."
                          enum:
                          - Taken
                          - Audited
                          - Delayed
                          - Skipped
                          - Refused
                          - Undone
                          type: string
                        rule:
                          description: The rule's name.
                          type: string
                      required:
                      - action
                      - message
                      - outcome
                      - rule
                      type: object
                    message:
                      description: What happened.
                      type: string
                    node:
                      description: That pod's node.
                      type: string
                    pod:
                      description: The pod at fault.
                      type: string
                    time:
                      description: When it happened.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - message
                  - time
                  type: object
                type: array
              keepNode:
                description: "The autoscalers that `keepNode` asks to leave its new pods alone: `ClusterAutoscaler` or `Karpenter`."
                items:
                  enum:
                  - ClusterAutoscaler
                  - Karpenter
                  type: string
                type: array
              lost:
                description: >-
                  The resources that its failed attempts used, and that it held while it was
                  `Stuck`.
                properties:
                  counted:
                    description: jobwarden's own record of the attempts that it has counted. Do not depend on it.
                    items:
                      type: string
                    type: array
                  countedThrough:
                    description: The resource version up to which it has counted them. Do not depend on it.
                    type: string
                  entries:
                    description: >-
                      What has been counted. Beyond 32 entries, those of one type and cause are
                      merged.
                    items:
                      properties:
                        cause:
                          description: >-
                            Why. The pods of a gang that were stopped for a peer's failure have that peer's
                            cause.
                          type: string
                        failures:
                          default: 0
                          description: How many pods failed, or containers failed and were restarted in place.
                          format: int32
                          type: integer
                        freeRetries:
                          default: 0
                          description: How many retries cost nothing from the workload's own budget.
                          format: int32
                          type: integer
                        from:
                          description: When it began.
                          format: date-time
                          type: string
                        node:
                          description: The node of the pod at fault. Absent if there was none, or there were several.
                          type: string
                        resourceSeconds:
                          additionalProperties:
                            format: double
                            type: number
                          default: {}
                          description: >-
                            Requests multiplied by seconds. `cpu` is in cores, memory and storage are in
                            GiB, and `pods` counts the pods.
                          type: object
                        type:
                          description: How the time was lost.
                          enum:
                          - FailedAttempt
                          - HeldWhileStuck
                          type: string
                        until:
                          description: When it ended.
                          format: date-time
                          type: string
                      required:
                      - cause
                      - from
                      - type
                      - until
                      type: object
                    type: array
                  holding:
                    description: >-
                      What it holds while it is `Stuck`, and has yet to be counted. That is moved to
                      `entries` every 15 minutes.
                    properties:
                      cause:
                        description: What it is stuck on.
                        type: string
                      node:
                        description: The node of the pod at fault.
                        type: string
                      requests:
                        additionalProperties:
                          format: double
                          type: number
                        description: What its idle pods request, in the units of `resourceSeconds`.
                        type: object
                      since:
                        description: The time before this is in `entries`.
                        format: date-time
                        type: string
                    required:
                    - cause
                    - requests
                    - since
                    type: object
                type: object
              memory:
                description: >-
                  jobwarden's own bookkeeping, which lets it restart without losing a count. Do
                  not depend on it.
                properties:
                  auditedRetries:
                    description: "In `Audit`: how many free retries `Enforce` would have used."
                    format: int32
                    type: integer
                  blockedRuns:
                    description: "Of a CronJob that replaces its runs: the fault that has blocked the latest of them."
                    properties:
                      cause:
                        description: The fault's cause.
                        type: string
                      lastRun:
                        description: When the last was made.
                        format: date-time
                        type: string
                      runsBefore:
                        description: How many it blocked before the last.
                        format: int32
                        type: integer
                      since:
                        description: When it began to block the first of them.
                        format: date-time
                        type: string
                    required:
                    - cause
                    - lastRun
                    - runsBefore
                    - since
                    type: object
                  changeRefused:
                    description: When jobwarden last took back a change to its pods, because one was refused.
                    format: date-time
                    type: string
                  clocks:
                    description: When each present finding began.
                    items:
                      properties:
                        cause:
                          description: The finding's cause.
                          type: string
                        pod:
                          description: The pod that it began with.
                          type: string
                        since:
                          description: When it began.
                          format: date-time
                          type: string
                      required:
                      - cause
                      - since
                      type: object
                    type: array
                  counted:
                    description: The latest pods or runs that were counted, as `time/hash`.
                    items:
                      type: string
                    type: array
                  countedPodRestarts:
                    description: How many restarts of all its pods, or of its parts' pods, have been counted.
                    format: int32
                    type: integer
                  countedRestart:
                    description: When the latest free restart of the whole workload that was counted took place.
                    format: date-time
                    type: string
                  countedThrough:
                    description: The resource version up to which ended pods were counted.
                    type: string
                  culpritSought:
                    description: A hash of the collective timeouts whose culprit was last sought.
                    type: string
                  delayedFor:
                    description: For how many seconds it had done so before.
                    format: int32
                    type: integer
                  delayedSince:
                    description: "Of a workload with a deadline: since when jobwarden itself keeps its next pod waiting."
                    format: date-time
                    type: string
                  earlyHang:
                    description: Whether `NoProgress` is reported before its timeout is over.
                    type: boolean
                  idleRestarts:
                    description: How many times it has been restarted for `NoProgress` since it last showed any.
                    format: int32
                    type: integer
                  longestGap:
                    description: >-
                      The longest gap between two of its signs of progress, in seconds, if that
                      delays an early report.
                    format: int32
                    type: integer
                  opinion:
                    description: The latest error of the application that was retried on another node.
                    properties:
                      cause:
                        description: The failure's cause.
                        type: string
                      error:
                        description: A hash of that, its exit code and its error.
                        type: string
                      node:
                        description: Its node.
                        type: string
                      repeatedOn:
                        description: Another node on which a pod has failed in the same way.
                        type: string
                      time:
                        description: Its time.
                        format: date-time
                        type: string
                    required:
                    - cause
                    - error
                    - node
                    - time
                    type: object
                  owedSince:
                    description: Since when its operator has owed it a change.
                    format: date-time
                    type: string
                  progressStopped:
                    description: "Once a log has matched `stopPattern`: when the newest of its pods was made."
                    format: date-time
                    type: string
                  released:
                    description: >-
                      When it was last released. `kubectl replace` removes the annotation that says
                      so too.
                    format: date-time
                    type: string
                  resumed:
                    description: When it was last seen to resume.
                    format: date-time
                    type: string
                  retriesByRule:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: >-
                      How many free retries each rule with `maxRetries` has used, by a hash of the
                      rule.
                    type: object
                  streaks:
                    description: Failures in a row, by rule.
                    items:
                      properties:
                        cause:
                          description: >-
                            The cause of the failure that completed the count, kept until the action is
                            taken.
                          type: string
                        count:
                          description: Matches in a row.
                          format: int32
                          type: integer
                        failedAt:
                          description: Its time.
                          format: date-time
                          type: string
                        id:
                          description: >-
                            A hash of the policy, rule, template and revision, so that a change to any
                            starts the count again.
                          type: string
                        message:
                          description: That failure's message.
                          type: string
                        pod:
                          description: Its pod.
                          type: string
                      required:
                      - count
                      - id
                      type: object
                    type: array
                  succeeded:
                    description: >-
                      How many pods of its Jobs had succeeded, while there are streaks. One more ends
                      them.
                    format: int32
                    type: integer
                  suspended:
                    description: Whether the workload was suspended, so that its resumption is noticed.
                    type: boolean
                  template:
                    description: The fingerprint of a template that can be edited.
                    type: string
                  templateSince:
                    description: Pods made up to this time may come from an earlier template.
                    format: date-time
                    type: string
                  unsteered:
                    description: >-
                      Whether its pods get no node affinity and no annotation for an autoscaler from
                      jobwarden, because one may have been refused for that.
                    type: boolean
                  widest:
                    description: The most pods that it has asked for at once, if that is more than one.
                    format: int32
                    type: integer
                type: object
              message:
                description: Names the pod, container, node or object at fault, and the fix.
                type: string
              mode:
                description: The mode that the policy is in.
                enum:
                - Audit
                - Enforce
                type: string
              moreMemory:
                description: The memory limits that `moreMemory` has tried, and the one that worked.
                items:
                  properties:
                    carriedOver:
                      description: True while the last limit is only what worked for an earlier run of its CronJob.
                      type: boolean
                    changedTo:
                      description: >-
                        What another webhook, such as VPA's, made of the last limit. No more steps are
                        made then.
                      type: string
                    container:
                      description: The container that ran out of memory.
                      type: string
                    lifted:
                      description: >-
                        True while new pods have their template's size, because a larger one found no
                        room, was refused or was changed.
                      type: boolean
                    limitOnly:
                      description: True if the request stays as it is.
                      type: boolean
                    limits:
                      description: Its limits in order, from the first that was too small. New pods get the last.
                      items:
                        type: string
                      type: array
                    ownSizeSince:
                      description: >-
                        When a larger pod first found no room or was refused. If a later pod runs out
                        of memory too, the larger size is tried once more.
                      format: date-time
                      type: string
                    role:
                      description: The replicated job, replica type or Ray group. Absent for a Job.
                      type: string
                    worked:
                      description: The limit with which a pod succeeded.
                      type: string
                  required:
                  - container
                  - limits
                  type: object
                type: array
              notices:
                description: What its policy's receivers have yet to be told, and the last that they were.
                items:
                  properties:
                    action:
                      description: What jobwarden did about it.
                      type: string
                    cause:
                      description: Why. For `Recovered`, the cause that is over.
                      type: string
                    message:
                      description: What is wrong and the fix, with nothing that a container wrote.
                      type: string
                    number:
                      description: Counts the workload's notices.
                      format: int32
                      type: integer
                    occasion:
                      description: What has become of the workload. For a CronJob, `Failed` is about a run.
                      enum:
                      - Failed
                      - Stuck
                      - Outdated
                      - Recovered
                      type: string
                    pending:
                      description: The receivers that have yet to be told.
                      items:
                        type: string
                      type: array
                    sent:
                      description: Those that have been.
                      items:
                        type: string
                      type: array
                    time:
                      description: When jobwarden saw the occasion.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - number
                  - occasion
                  - time
                  type: object
                type: array
              output:
                description: "The lines that tell why a container failed, with line breaks: of the first pod to fail, the last time that any did."
                type: string
              outputSource:
                description: Whose output that is.
                properties:
                  container:
                    description: Its container.
                    type: string
                  fromLog:
                    default: false
                    description: Whether the output is from its log, and not from its termination message.
                    type: boolean
                  pod:
                    description: The pod that failed.
                    type: string
                  time:
                    description: When that exited.
                    format: date-time
                    type: string
                required:
                - container
                - pod
                - time
                type: object
              phase:
                description: "`Stuck`: a finding outside class `Waiting` has blocked the workload for over `stuckAfter`. `Outdated`: it is parked. `Deleted`: it was deleted before it ended, and `keepFor` keeps its guard."
                enum:
                - Stuck
                - Outdated
                - Failed
                - Waiting
                - Running
                - Succeeded
                - Deleted
                type: string
              policy:
                description: The policy that applies, as `Kind/name`.
                type: string
              rescue:
                description: "Of one that has ended. `Saved`: it succeeded only thanks to a free retry. `Missed`: it died of a fault that the recommended rules would have retried for free. `NeedsRule`: the same, but it would take another rule."
                enum:
                - Saved
                - Missed
                - NeedsRule
                type: string
              resources:
                description: What the API server would give the workload's pods.
                properties:
                  frozen:
                    default: false
                    description: "True from admission until the next suspension: LimitRange changes no longer alter these figures."
                    type: boolean
                  podSets:
                    description: One entry for each pod template.
                    items:
                      properties:
                        count:
                          description: How many of these pods run at once.
                          format: int64
                          type: integer
                        limits:
                          additionalProperties:
                            type: string
                          description: One pod's limits, with its overhead.
                          type: object
                        name:
                          description: The replicated job, replica type or Ray group, or `main`.
                          type: string
                        requests:
                          additionalProperties:
                            type: string
                          description: One pod's requests, with its overhead.
                          type: object
                      required:
                      - count
                      - limits
                      - name
                      - requests
                      type: object
                    type: array
                  total:
                    additionalProperties:
                      type: string
                    description: The sum of `count` times `requests`.
                    type: object
                required:
                - podSets
                - total
                type: object
              revision:
                default: 0
                description: >-
                  Starts at 1, and advances each time that the workload is released from
                  `Outdated`.
                format: int32
                type: integer
              runs:
                description: "Of a CronJob: how its latest runs went."
                properties:
                  failed:
                    default: 0
                    description: How many runs are known to have failed since then, up to 64.
                    format: int32
                    type: integer
                  failureCause:
                    description: The cause of the last of those.
                    type: string
                  lastSuccess:
                    description: When a run last succeeded.
                    format: date-time
                    type: string
                  longestSuccess:
                    description: How many seconds the longest successful run that was seen took.
                    format: int32
                    type: integer
                  moreMemory:
                    description: >-
                      The memory limits with which a run has succeeded under `moreMemory`. Later runs
                      start with them, until the template changes.
                    items:
                      properties:
                        carriedOver:
                          description: True while the last limit is only what worked for an earlier run of its CronJob.
                          type: boolean
                        changedTo:
                          description: >-
                            What another webhook, such as VPA's, made of the last limit. No more steps are
                            made then.
                          type: string
                        container:
                          description: The container that ran out of memory.
                          type: string
                        lifted:
                          description: >-
                            True while new pods have their template's size, because a larger one found no
                            room, was refused or was changed.
                          type: boolean
                        limitOnly:
                          description: True if the request stays as it is.
                          type: boolean
                        limits:
                          description: Its limits in order, from the first that was too small. New pods get the last.
                          items:
                            type: string
                          type: array
                        ownSizeSince:
                          description: >-
                            When a larger pod first found no room or was refused. If a later pod runs out
                            of memory too, the larger size is tried once more.
                          format: date-time
                          type: string
                        role:
                          description: The replicated job, replica type or Ray group. Absent for a Job.
                          type: string
                        worked:
                          description: The limit with which a pod succeeded.
                          type: string
                      required:
                      - container
                      - limits
                      type: object
                    type: array
                  skipReason:
                    description: "Why: `ConcurrencyForbidden` while an earlier run is active, and otherwise the guard's cause."
                    type: string
                  skipped:
                    default: 0
                    description: >-
                      How many runs were due and not started since the last that was, up to 100.
                      Those of a suspension do not count.
                    format: int32
                    type: integer
                type: object
              since:
                description: When the cause, or without one the phase, began.
                format: date-time
                type: string
              workloadDeleted:
                description: When the workload was seen to be gone, on a guard that `keepFor` keeps.
                format: date-time
                type: string
            required:
            - phase
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: JobGuard
        type: object
    selectableFields:
    - jsonPath: .status.workloadDeleted
    - jsonPath: .status.phase
    - jsonPath: .status.cause
    - jsonPath: .spec.workload.kind
    served: true
    storage: true
    subresources:
      status: {}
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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatorprobes.jobwarden.dev
spec:
  group: jobwarden.dev
  names:
    categories:
    - jobwarden
    kind: OperatorProbe
    plural: operatorprobes
    singular: operatorprobe
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kinds
      name: Kinds
      type: string
    - jsonPath: .status.conditions[?(@.type=="Alive")].status
      name: Alive
      type: string
    - jsonPath: .status.conditions[?(@.type=="Alive")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Where to see that a workload kind's operator is alive, and whether it is.
        properties:
          spec:
            description: Where to look for the operator.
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
              kinds:
                description: >-
                  The workload kinds that the operator serves, as `Kind` or `Kind.group`, or
                  `Workload` for Kueue. A probe of yours overrides the built-in one for these kinds.
                items:
                  type: string
                maxItems: 32
                minItems: 1
                type: array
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
            required:
            - kinds
            type: object
            x-kubernetes-validations:
            - message: name a lease, a deployment or both
              rule: has(self.lease) || has(self.deployment)
          status:
            description: Whether the operator is alive.
            properties:
              conditions:
                default: []
                description: "`Alive`, with the evidence."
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
              lease:
                description: The Lease that the verdict rests on, as `namespace/name`.
                type: string
              leaseResourceVersion:
                description: >-
                  While the operator is dead, the version at which that Lease stopped. The
                  verdict stands until it changes.
                type: string
              retiredLeaseResourceVersion:
                description: >-
                  The version of a stopped Lease that the operator has outlived. That Lease
                  counts for nothing until it changes.
                type: string
              unavailableSince:
                description: Since when the Deployment has had no available replica.
                format: date-time
                type: string
            type: object
        required:
        - spec
        title: OperatorProbe
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runnerpools.jobwarden.dev
spec:
  group: jobwarden.dev
  names:
    categories:
    - jobwarden
    kind: RunnerPool
    plural: runnerpools
    singular: runnerpool
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.cause
      name: Cause
      type: string
    - jsonPath: .status.desired
      name: Desired
      type: integer
    - jsonPath: .status.running
      name: Running
      type: integer
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Run-once pods, such as CI runners, that stop when their spec is rejected.
        properties:
          spec:
            description: How many runners to keep, and what they are made from.
            properties:
              listener:
                description: >-
                  A pod that takes work on the runners' behalf. It is removed while the pool is
                  parked.
                properties:
                  metadata:
                    description: The pod's labels and annotations.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: A pod spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
              maxRunners:
                description: "The most runners to have. Absent: no bound."
                format: int32
                minimum: 0.0
                type: integer
              minRunTime:
                description: >-
                  A runner that exits 0 sooner than this did no work, and is replaced with
                  backoff. Defaults to `10s`.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: it must be a duration such as 90s, 1h30m or 7d
                  rule: >-
                    self != '' &&
                    self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
              minRunners:
                default: 0
                description: The fewest runners to keep.
                format: int32
                minimum: 0.0
                type: integer
              replicas:
                default: 1
                description: >-
                  How many runners to keep, within `minRunners` and `maxRunners`. The scale
                  subresource sets it.
                format: int32
                minimum: 0.0
                type: integer
              rules:
                description: "As in a policy, and always enforced. Absent: park on exit code 7 and on class `Spec`."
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
              stuckAfter:
                description: The default `for` of the rules. Defaults to `1m`.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: it must be a duration such as 90s, 1h30m or 7d
                  rule: >-
                    self != '' &&
                    self.matches('^(0|([0-9]{1,18}d)?([0-9]+([.][0-9]+)?(ns|us|ms|s|m|h))*)$')
              template:
                description: >-
                  The runners' pod template. `restartPolicy` is always `Never`. Any edit to it
                  releases a parked pool.
                properties:
                  metadata:
                    description: The pod's labels and annotations.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  spec:
                    description: A pod spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
            required:
            - template
            type: object
            x-kubernetes-validations:
            - message: minRunners is above maxRunners
              rule: "!has(self.maxRunners) || self.minRunners <= self.maxRunners"
          status:
            description: The pool's runners, and why it is parked if it is.
            properties:
              backoff:
                description: Present after runners have failed or ended at once.
                properties:
                  failures:
                    description: Rounds of failure in a row.
                    format: int32
                    type: integer
                  until:
                    description: No runner starts before this time.
                    format: date-time
                    type: string
                required:
                - failures
                - until
                type: object
              cause:
                description: What holds the pool back.
                type: string
              conditions:
                default: []
                description: "`Ready` and `Outdated`."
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
              desired:
                default: 0
                description: How many runners the pool aims for.
                format: int32
                type: integer
              idle:
                default: 0
                description: "Of those, the ones annotated `jobwarden.dev/idle: \"true\"`."
                format: int32
                type: integer
              memory:
                description: jobwarden's own bookkeeping. Do not depend on it.
                properties:
                  auditedRetries:
                    description: "In `Audit`: how many free retries `Enforce` would have used."
                    format: int32
                    type: integer
                  blockedRuns:
                    description: "Of a CronJob that replaces its runs: the fault that has blocked the latest of them."
                    properties:
                      cause:
                        description: The fault's cause.
                        type: string
                      lastRun:
                        description: When the last was made.
                        format: date-time
                        type: string
                      runsBefore:
                        description: How many it blocked before the last.
                        format: int32
                        type: integer
                      since:
                        description: When it began to block the first of them.
                        format: date-time
                        type: string
                    required:
                    - cause
                    - lastRun
                    - runsBefore
                    - since
                    type: object
                  changeRefused:
                    description: When jobwarden last took back a change to its pods, because one was refused.
                    format: date-time
                    type: string
                  clocks:
                    description: When each present finding began.
                    items:
                      properties:
                        cause:
                          description: The finding's cause.
                          type: string
                        pod:
                          description: The pod that it began with.
                          type: string
                        since:
                          description: When it began.
                          format: date-time
                          type: string
                      required:
                      - cause
                      - since
                      type: object
                    type: array
                  counted:
                    description: The latest pods or runs that were counted, as `time/hash`.
                    items:
                      type: string
                    type: array
                  countedPodRestarts:
                    description: How many restarts of all its pods, or of its parts' pods, have been counted.
                    format: int32
                    type: integer
                  countedRestart:
                    description: When the latest free restart of the whole workload that was counted took place.
                    format: date-time
                    type: string
                  countedThrough:
                    description: The resource version up to which ended pods were counted.
                    type: string
                  culpritSought:
                    description: A hash of the collective timeouts whose culprit was last sought.
                    type: string
                  delayedFor:
                    description: For how many seconds it had done so before.
                    format: int32
                    type: integer
                  delayedSince:
                    description: "Of a workload with a deadline: since when jobwarden itself keeps its next pod waiting."
                    format: date-time
                    type: string
                  earlyHang:
                    description: Whether `NoProgress` is reported before its timeout is over.
                    type: boolean
                  idleRestarts:
                    description: How many times it has been restarted for `NoProgress` since it last showed any.
                    format: int32
                    type: integer
                  longestGap:
                    description: >-
                      The longest gap between two of its signs of progress, in seconds, if that
                      delays an early report.
                    format: int32
                    type: integer
                  opinion:
                    description: The latest error of the application that was retried on another node.
                    properties:
                      cause:
                        description: The failure's cause.
                        type: string
                      error:
                        description: A hash of that, its exit code and its error.
                        type: string
                      node:
                        description: Its node.
                        type: string
                      repeatedOn:
                        description: Another node on which a pod has failed in the same way.
                        type: string
                      time:
                        description: Its time.
                        format: date-time
                        type: string
                    required:
                    - cause
                    - error
                    - node
                    - time
                    type: object
                  owedSince:
                    description: Since when its operator has owed it a change.
                    format: date-time
                    type: string
                  progressStopped:
                    description: "Once a log has matched `stopPattern`: when the newest of its pods was made."
                    format: date-time
                    type: string
                  released:
                    description: >-
                      When it was last released. `kubectl replace` removes the annotation that says
                      so too.
                    format: date-time
                    type: string
                  resumed:
                    description: When it was last seen to resume.
                    format: date-time
                    type: string
                  retriesByRule:
                    additionalProperties:
                      format: int32
                      type: integer
                    description: >-
                      How many free retries each rule with `maxRetries` has used, by a hash of the
                      rule.
                    type: object
                  streaks:
                    description: Failures in a row, by rule.
                    items:
                      properties:
                        cause:
                          description: >-
                            The cause of the failure that completed the count, kept until the action is
                            taken.
                          type: string
                        count:
                          description: Matches in a row.
                          format: int32
                          type: integer
                        failedAt:
                          description: Its time.
                          format: date-time
                          type: string
                        id:
                          description: >-
                            A hash of the policy, rule, template and revision, so that a change to any
                            starts the count again.
                          type: string
                        message:
                          description: That failure's message.
                          type: string
                        pod:
                          description: Its pod.
                          type: string
                      required:
                      - count
                      - id
                      type: object
                    type: array
                  succeeded:
                    description: >-
                      How many pods of its Jobs had succeeded, while there are streaks. One more ends
                      them.
                    format: int32
                    type: integer
                  suspended:
                    description: Whether the workload was suspended, so that its resumption is noticed.
                    type: boolean
                  template:
                    description: The fingerprint of a template that can be edited.
                    type: string
                  templateSince:
                    description: Pods made up to this time may come from an earlier template.
                    format: date-time
                    type: string
                  unsteered:
                    description: >-
                      Whether its pods get no node affinity and no annotation for an autoscaler from
                      jobwarden, because one may have been refused for that.
                    type: boolean
                  widest:
                    description: The most pods that it has asked for at once, if that is more than one.
                    format: int32
                    type: integer
                type: object
              message:
                description: Names what is at fault, and the fix.
                type: string
              parked:
                description: Present while the pool is parked.
                properties:
                  cause:
                    description: Why it was rejected.
                    type: string
                  checkable:
                    description: Whether jobwarden can see for itself when the cause is gone.
                    type: boolean
                  fingerprint:
                    description: The fingerprint of the template that was rejected.
                    type: string
                  message:
                    description: The evidence.
                    type: string
                  rule:
                    description: The rule that parked it.
                    type: string
                  schedule:
                    description: "Of a CronJob that was parked for its schedule: that schedule and its time zone."
                    type: string
                  since:
                    description: When.
                    format: date-time
                    type: string
                  stoppedBy:
                    default: Jobwarden
                    description: How the workload was stopped, which is all that a release undoes.
                    enum:
                    - Jobwarden
                    - Kueue
                    - Owner
                    type: string
                required:
                - cause
                - fingerprint
                - message
                - rule
                - since
                type: object
              phase:
                default: Pending
                description: "`Pending` until a runner runs. `Outdated` while the pool is parked."
                enum:
                - Pending
                - Running
                - Outdated
                type: string
              refusal:
                description: Present while the API server refuses to create runners.
                properties:
                  last:
                    description: When it last refused.
                    format: date-time
                    type: string
                  message:
                    description: What the API server said.
                    type: string
                  since:
                    description: When it first refused for this cause.
                    format: date-time
                    type: string
                required:
                - last
                - message
                - since
                type: object
              replicas:
                default: 0
                description: Runners that exist and have not ended.
                format: int32
                type: integer
              revision:
                default: 0
                description: Starts at 1, and advances with each release.
                format: int32
                type: integer
              running:
                default: 0
                description: Of those, the ones that have started.
                format: int32
                type: integer
              selector:
                default: ""
                description: The label selector of the runners, for an autoscaler.
                type: string
            type: object
        required:
        - spec
        title: RunnerPool
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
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
