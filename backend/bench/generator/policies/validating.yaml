# 18 ValidatingAdmissionPolicies, each with its binding.
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: workload-limits, namespace: ops}
  data: {replicas: "50"}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: no-privilege-escalation}
  spec:
    matchConstraints: &pods
      resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods, pods/ephemeralcontainers]}
    variables: &containers
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?ephemeralContainers.orValue([])
    validations:
    - expression: variables.containers.all(c, !c.?securityContext.?allowPrivilegeEscalation.orValue(true))
      message: Each container must set allowPrivilegeEscalation to false.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: no-privilege-escalation}
  spec:
    policyName: no-privilege-escalation
    validationActions: [Deny]
    matchResources: &production {namespaceSelector: {matchLabels: {environment: production}}}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: no-root-user}
  spec:
    matchConstraints: *pods
    variables: *containers
    validations:
    - expression: object.spec.?securityContext.?runAsUser.orValue(1) != 0
    - expression: variables.containers.all(c, c.?securityContext.?runAsUser.orValue(1) != 0)
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: no-root-user}
  spec:
    policyName: no-root-user
    validationActions: [Deny]
    matchResources: &teams
      namespaceSelector:
        matchExpressions:
        - {key: environment, operator: Exists}
        - {key: policy.example/exempt, operator: DoesNotExist}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: no-runtime-sockets}
  spec:
    matchConstraints: *pods
    validations:
    - expression: >-
        object.spec.?volumes.orValue([]).all(v, !has(v.hostPath) ||
        !(v.hostPath.path.endsWith('.sock') || v.hostPath.path.startsWith('/var/lib/kubelet')))
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: no-runtime-sockets}
  spec: {policyName: no-runtime-sockets, validationActions: [Deny]}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: confined-profiles}
  spec:
    matchConstraints: *pods
    variables: *containers
    validations:
    - expression: variables.containers.all(c, c.?securityContext.?seccompProfile.?type.orValue('') != 'Unconfined')
    - expression: variables.containers.all(c, c.?securityContext.?appArmorProfile.?type.orValue('') != 'Unconfined')
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: confined-profiles}
  spec:
    policyName: confined-profiles
    validationActions: [Deny]
    matchResources: *teams

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: safe-sysctls}
  spec:
    matchConstraints: *pods
    validations:
    - expression: object.spec.?securityContext.?sysctls.orValue([]).all(s, s.name.matches('^net[.]ipv4[.]'))
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: safe-sysctls}
  spec: {policyName: safe-sysctls, validationActions: [Deny]}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: read-only-root}
  spec:
    matchConstraints: *pods
    validations:
    - expression: object.spec.containers.all(c, c.?securityContext.?readOnlyRootFilesystem.orValue(false))
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: read-only-root}
  spec:
    policyName: read-only-root
    validationActions: [Warn, Audit]
    matchResources: *production

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: no-system-priorities}
  spec:
    matchConstraints: &new-pods
      resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    validations:
    - expression: "!object.spec.?priorityClassName.orValue('').startsWith('system-')"
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: no-system-priorities}
  spec:
    policyName: no-system-priorities
    validationActions: [Deny]
    matchResources: *teams

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: modest-memory}
  spec:
    matchConstraints: *new-pods
    validations:
    - expression: >-
        object.spec.containers.all(c, quantity(c.?resources.?limits.?memory.orValue('1Gi')).isLessThan(quantity('33Gi')))
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: modest-memory}
  spec:
    policyName: modest-memory
    validationActions: [Deny]
    matchResources: *teams

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: no-borrowed-operator}
  spec:
    matchConstraints: *new-pods
    matchConditions:
    - name: not-a-controller
      expression: "!request.userInfo.username.startsWith('system:serviceaccount:kube-system:')"
    validations:
    - expression: object.spec.?serviceAccountName.orValue('default') != 'platform-operator'
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: no-borrowed-operator}
  spec: {policyName: no-borrowed-operator, validationActions: [Deny]}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: bounded-replicas}
  spec:
    matchConstraints:
      resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, deployments/scale]}
    paramKind: {apiVersion: v1, kind: ConfigMap}
    validations:
    - expression: object.spec.?replicas.orValue(1) <= int(params.data.replicas)
      messageExpression: "'At most ' + params.data.replicas + ' replicas.'"
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: bounded-replicas}
  spec:
    policyName: bounded-replicas
    validationActions: [Deny]
    paramRef: {name: workload-limits, namespace: ops, parameterNotFoundAction: Allow}
    matchResources: *teams

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: daemon-sets-are-the-platforms}
  spec:
    matchConstraints:
      resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [daemonsets]}
    validations:
    - expression: "'platform-admins' in request.userInfo.groups"
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: daemon-sets-are-the-platforms}
  spec:
    policyName: daemon-sets-are-the-platforms
    validationActions: [Deny]
    matchResources: *teams

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: no-shells-in-production}
  spec:
    matchConstraints:
      resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec, pods/attach]}
    validations:
    - expression: "!object.?tty.orValue(false) || 'incident-response' in request.userInfo.groups"
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: no-shells-in-production}
  spec:
    policyName: no-shells-in-production
    validationActions: [Deny]
    matchResources: *production

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: agents-keep-to-their-node}
  spec:
    matchConstraints:
      resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
    matchConditions:
    - name: numbered-agent
      expression: request.userInfo.username.startsWith('system:serviceaccount:ops:agent-')
    validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: agents-keep-to-their-node}
  spec: {policyName: agents-keep-to-their-node, validationActions: [Deny]}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: cordons-have-a-reason}
  spec:
    matchConstraints:
      resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
    validations:
    - expression: >-
        !object.spec.?unschedulable.orValue(false) || 'maintenance.example/ticket' in object.metadata.?annotations.orValue({})
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: cordons-have-a-reason}
  spec: {policyName: cordons-have-a-reason, validationActions: [Deny]}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: nodes-are-retired-by-the-platform}
  spec:
    matchConstraints:
      resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [nodes]}
    validations:
    - expression: request.userInfo.groups.exists(g, g in ['platform-admins', 'system:serviceaccounts:kube-system'])
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: nodes-are-retired-by-the-platform}
  spec: {policyName: nodes-are-retired-by-the-platform, validationActions: [Deny]}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: short-lived-tokens}
  spec:
    matchConstraints:
      resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts/token]}
    validations:
    - expression: object.spec.?expirationSeconds.orValue(3600) <= 7200
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: short-lived-tokens}
  spec:
    policyName: short-lived-tokens
    validationActions: [Deny]
    matchResources: *teams

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: no-bindings-to-everyone}
  spec:
    matchConstraints:
      resourceRules:
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ["*"]}
    validations:
    - expression: >-
        object.?subjects.orValue([]).all(s, !(s.name in ['system:anonymous', 'system:unauthenticated', 'system:authenticated']))
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: no-bindings-to-everyone}
  spec: {policyName: no-bindings-to-everyone, validationActions: [Deny]}

- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: exemptions-are-the-platforms}
  spec:
    matchConstraints:
      resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces]}
    variables:
    - {name: before, expression: "oldObject.metadata.?labels[?'policy.example/exempt'].orValue('')"}
    - {name: after, expression: "object.metadata.?labels[?'policy.example/exempt'].orValue('')"}
    validations:
    - expression: variables.before == variables.after || 'platform-admins' in request.userInfo.groups
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: exemptions-are-the-platforms}
  spec: {policyName: exemptions-are-the-platforms, validationActions: [Deny]}
