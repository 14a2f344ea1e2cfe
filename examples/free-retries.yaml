# Infrastructure failures and lost nodes cost this namespace's Jobs no retry.
# With no `rules`, the recommended ones apply. Only Jobs that are created afterwards are protected.
apiVersion: jobwarden.dev/v1alpha1
kind: JobPolicy
metadata: {name: free-retries}
spec:
  mode: Enforce
