apiVersion: v2
name: jobwarden
description: Liveness and failure policy for Kubernetes batch jobs
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.31.0-0"
keywords: [batch, jobs, operator]
annotations:
  artifacthub.io/license: Apache-2.0
