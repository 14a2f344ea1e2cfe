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
