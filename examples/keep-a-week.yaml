# Keeps each guard for a week after its workload is deleted, for `jobwarden why` and `jobwarden report`.
# One policy applies to a workload, so give any others the same field.
apiVersion: jobwarden.dev/v1alpha2
kind: ClusterJobPolicy
metadata: {name: keep-a-week}
spec:
  keepFor: 7d
