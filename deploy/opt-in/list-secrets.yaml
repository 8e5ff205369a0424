# Lets the collector list Secrets. Think before you apply it.
#
# The gain: the snapshot shows every long-lived account token and bootstrap token, and so the paths through them.
# Without it, only the tokens that an account lists are inferred.
#
# The cost: kubereach asks for metadata only, but RBAC has no such permission. Whoever holds this account can read every
# Secret in the cluster, and the reports will say so. Prefer to run `collect` once as an administrator, or to delete this
# binding afterwards.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubereach-list-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubereach-list-secrets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubereach-list-secrets
subjects:
  - kind: ServiceAccount
    name: collector
    namespace: kubereach
