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
