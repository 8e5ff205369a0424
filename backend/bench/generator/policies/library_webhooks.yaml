# The webhooks that Kyverno registers for the policies in library/.
- apiVersion: v1
  kind: Service
  metadata: {name: kyverno-svc, namespace: kyverno}
  spec: {selector: {app: kyverno-admission-controller}, ports: [{port: 443, targetPort: 8080}]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: kyverno-resource-validating-webhook-cfg}
  webhooks:
  - name: validate.kyverno.svc-fail
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    clientConfig: {service: {namespace: kyverno, name: kyverno-svc, path: /validate/fail}}
    namespaceSelector: &watched
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kyverno]}]
    rules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE, CONNECT]
      resources: [pods, pods/*, replicationcontrollers, daemonsets, deployments, replicasets, statefulsets, cronjobs,
        jobs, namespaces, secrets, serviceaccounts, clusterrolebindings, clusterroles, rolebindings, roles, ingresses,
        networkpolicies, services, persistentvolumeclaims, persistentvolumes, poddisruptionbudgets]
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: kyverno-resource-mutating-webhook-cfg}
  webhooks:
  - name: mutate.kyverno.svc-fail
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    clientConfig: {service: {namespace: kyverno, name: kyverno-svc, path: /mutate/fail}}
    namespaceSelector: *watched
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods, namespaces, services]}]
