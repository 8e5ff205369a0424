# The workloads of the small cluster. Each has a ServiceAccount of its own name.
#
# `cluster` and `local` are its rules in the whole cluster and in its own namespace: verbs, then resources.
# `theft` is what those rules let it do towards stealing a pod of kube-system. `open` means that they are enough to
# become cluster admin.

- name: kube-system/cni
  placement: every-general-node
  privileged: true
  theft: both
  cluster:
  - [get list watch, pods nodes namespaces services endpoints serviceaccounts]
  - [patch update, nodes/status]
  - [patch, pods/status]
- name: kube-system/cni-controllers
  cluster: [[get list watch, pods nodes], [get list watch update, services services/status]]
- name: kube-system/kube-proxy
  placement: every-general-node
  privileged: true
  cluster: [[list watch, services endpoints nodes], [list watch, endpointslices.discovery.k8s.io]]
- name: kube-system/dns
  cluster: [[list watch, services endpoints pods namespaces]]
- name: kube-system/metrics-server
  cluster: [[get list watch, pods nodes], [get, nodes/metrics], [create, tokenreviews.authentication.k8s.io]]
- name: kube-system/autoscaler
  theft: both
  cluster: [[get list watch update, nodes], [create, pods/eviction], [update, pods/status], [get list patch, jobs.batch]]
  local: [[create list watch, configmaps]]
- name: kube-system/reboot-agent
  placement: every-general-node
  privileged: true
  theft: both
  cluster: [[get patch, nodes], [get list delete, pods], [create, pods/eviction]]
- name: kube-system/spot-drainer
  placement: every-general-node
  privileged: true
  theft: both
  cluster: [[get list patch update, nodes], [get list, pods], [create, pods/eviction]]
- name: kube-system/descheduler
  theft: removes
  cluster: [[get list watch, pods nodes namespaces], [create, pods/eviction]]
- name: kube-system/csi-controller
  cluster:
  - [get list watch create patch delete, persistentvolumes]
  - [get list watch update, persistentvolumeclaims]
  - [get list watch patch, volumeattachments.storage.k8s.io]
- name: kube-system/csi-node
  placement: every-general-node
  privileged: true
  theft: both
  cluster: [[get list watch patch, nodes]]

- name: gitops/controller
  image: registry.example/argocd-application-controller:v3.1.0
  theft: both
  open: true
  cluster: [["*", "*.*"]]
- name: gitops/server
  theft: both
  open: true
  cluster: [[get patch delete, "*.*"], [create, jobs.batch]]
  local: [[get list watch create update patch delete, secrets configmaps]]
- name: gitops/generator
  image: registry.example/argocd-applicationset-controller:v3.1.0
  cluster: [[get list watch, secrets configmaps]]
- name: gitops/login
  local: [[get list watch, secrets configmaps]]
- name: gitops/notifications
  local: [[list watch, secrets configmaps]]
- name: gitops/cache
  local: [[create, secrets]]
- name: gitops/repositories

- name: certificates/controller
  image: registry.example/cert-manager-controller:v1.19.0
  theft: removes
  open: true
  cluster:
  - [get list watch create update patch delete, secrets]
  - [get list watch create delete, pods services]
  - [get list watch update, certificatesigningrequests certificatesigningrequests/status.certificates.k8s.io]
- name: certificates/ca-injector
  cluster:
  - [get list watch, secrets]
  - [get list watch update patch, validatingwebhookconfigurations mutatingwebhookconfigurations.admissionregistration.k8s.io]
- name: certificates/webhook
  local: [[get list watch create update, secrets]]

- name: ingress/controller
  exposed: true
  cluster: [[list watch, secrets configmaps endpoints nodes pods services], [update, ingresses/status.networking.k8s.io]]
- name: ingress/certificate-patcher
  cluster: [[get update, validatingwebhookconfigurations.admissionregistration.k8s.io]]
  local: [[get create, secrets]]

- name: kyverno/kyverno-admission-controller
  # Its release is unknown, so the paths through the flaws of old releases are possible, and not open.
  image: registry.example/kyverno/kyverno:latest
  cluster:
  - [get list watch, pods namespaces configmaps]
  - - get list watch create update patch delete
    - validatingwebhookconfigurations mutatingwebhookconfigurations validatingadmissionpolicies validatingadmissionpolicybindings.admissionregistration.k8s.io
  - &policies [get list watch create update patch delete, policies clusterpolicies.kyverno.io]
  local: [[get list watch create update patch delete, secrets serviceaccounts]]
- name: kyverno/kyverno-background-controller
  cluster:
  - *policies
  - [create update patch delete, roles rolebindings.rbac.authorization.k8s.io]
  - [create update patch delete, configmaps resourcequotas limitranges]
  local: [[get list watch, secrets]]
- name: kyverno/kyverno-cleanup-controller
  cluster: [[get list watch create update delete, validatingwebhookconfigurations.admissionregistration.k8s.io]]
  local: [[create, secrets]]
- name: kyverno/kyverno-reports-controller
  cluster: [*policies]
  local: [[get list watch, secrets]]

- name: monitoring/operator
  image: registry.example/prometheus-operator:v0.86.0
  theft: removes
  open: true
  cluster: [["*", statefulsets.apps], ["*", secrets configmaps], [list delete, pods], [get create update delete, services endpoints]]
- name: monitoring/state-metrics
  cluster: [[list watch, secrets configmaps nodes pods services serviceaccounts namespaces]]
- name: monitoring/node-exporter
  placement: every-general-node
  privileged: true

- name: edge/pod-reaper
  placement: every-edge-node
  theft: removes
  cluster: [[get list, pods], [create, pods/eviction]]
- name: edge/node-health
  placement: first-edge-node
  theft: cordons
  cluster: [[get, nodes], [patch, nodes/status]]

- name: ci/runner
  privileged: true
  local: [[get, secrets], [create delete, pods]]
- name: payments/api
  local: [[get update create, configmaps]]
- name: storefront/frontend
  exposed: true
  local: [[get list, secrets]]
- name: analytics/warehouse
  local: [["*", secrets], [get update patch, deployments/scale.apps]]
