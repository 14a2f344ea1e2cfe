# Keeps each guard for a week after its workload is deleted, for `jobwarden why` and `jobwarden report`.
# Only one policy applies to a workload, and this one is in Audit. So if you have policies already, add `keepFor` to
# those instead: this one yields to every policy but `default`.
apiVersion: jobwarden.dev/v1alpha2
kind: ClusterJobPolicy
metadata: {name: keep-a-week}
spec:
  priority: -999
  keepFor: 7d
