# Kyverno's installation, and 24 policies.
- apiVersion: v1
  kind: Service
  metadata: {name: kyverno-svc, namespace: kyverno}
  spec: {selector: {app: kyverno-admission-controller}, ports: [{port: 443, targetPort: 8080}]}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: kyverno, namespace: kyverno}
  data:
    # Unlike the chart's filters, these let Nodes and Bindings through to the policies.
    resourceFilters: "[Event,*,*] [*/*,kube-system,*] [*/*,kube-public,*] [*/*,kyverno,*] [ReplicaSet,*,*]"
    excludeGroups: system:nodes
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
    - apiGroups: ["", apps, batch, rbac.authorization.k8s.io]
      apiVersions: [v1]
      operations: [CREATE, UPDATE, DELETE, CONNECT]
      resources: [pods, pods/ephemeralcontainers, pods/exec, pods/binding, nodes, namespaces, secrets, services,
        deployments, daemonsets, statefulsets, replicasets, jobs, cronjobs, roles, rolebindings, clusterroles,
        clusterrolebindings]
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
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-privileged-containers}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: privileged
      match: &pods {any: [{resources: {kinds: [Pod]}}]}
      exclude: &exempt {any: [{resources: {namespaceSelector: {matchLabels: {policy.example/exempt: "true"}}}}]}
      validate:
        message: A container may not be privileged.
        pattern:
          spec:
            containers: &unprivileged [{=(securityContext): {=(privileged): "false"}}]
            =(initContainers): *unprivileged
            =(ephemeralContainers): *unprivileged

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-host-namespaces}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: host-namespaces
      match: *pods
      exclude: {any: [{resources: {namespaces: [ops], names: [log-shipper*]}}]}
      validate:
        message: A pod may not share the node's namespaces.
        pattern: {spec: {=(hostPID): "false", =(hostIPC): "false", =(hostNetwork): "false"}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-host-paths}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: host-paths
      match: *pods
      exclude: *exempt
      validate:
        message: A pod may not mount the node's files.
        pattern: {spec: {=(volumes): [{X(hostPath): "null"}]}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: few-capabilities}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: added
      match: *pods
      validate:
        message: Only NET_BIND_SERVICE and CHOWN may be added.
        foreach:
        - list: request.object.spec.[containers, initContainers, ephemeralContainers][]
          deny:
            conditions:
              any:
              - key: "{{ element.securityContext.capabilities.add || `[]` }}"
                operator: AnyNotIn
                value: [NET_BIND_SERVICE, CHOWN]

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: non-root-in-production}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: non-root
      match: &production {any: [{resources: {kinds: [Pod], namespaceSelector: {matchLabels: {environment: production}}}}]}
      validate:
        message: Production does not run as root.
        anyPattern:
        - spec:
            securityContext: {runAsNonRoot: true}
            containers: [{=(securityContext): {=(runAsNonRoot): true}}]
        - spec: {containers: [{securityContext: {runAsNonRoot: true}}]}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: restricted-for-card-data}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: restricted
      match: {any: [{resources: {kinds: [Pod], namespaceSelector: {matchLabels: {compliance: pci}}}}]}
      validate: {podSecurity: {level: restricted, version: latest}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: own-registry}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: registry
      match: *pods
      validate:
        message: Images come from our registry or its mirror.
        pattern:
          spec:
            containers: &ours [{image: "registry.example/* | mirror.example/*"}]
            =(initContainers): *ours

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-moving-tags}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: latest
      match: *production
      validate:
        message: The tag latest moves.
        pattern: {spec: {containers: [{image: "!*:latest"}]}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: memory-limits}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: limits
      match: *pods
      exclude: {any: [{resources: {namespaceSelector: {matchLabels: {environment: development}}}}]}
      validate:
        message: Each container needs a memory limit.
        pattern: {spec: {containers: [{resources: {limits: {memory: "?*"}}}]}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: readiness-probes}
  spec:
    validationFailureAction: Audit
    rules:
    - name: probes
      match: *production
      validate:
        message: Each container should say when it is ready.
        foreach:
        - list: request.object.spec.containers
          deny: {conditions: {all: [{key: readinessProbe, operator: AnyNotIn, value: "{{ keys(element) }}"}]}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-host-ports}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: host-ports
      match: *pods
      validate:
        message: Use a Service in place of a host port.
        pattern: {spec: {containers: [{=(ports): [{=(hostPort): 0}]}]}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-control-plane-tolerations}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: tolerations
      match: *pods
      exclude: {any: [{resources: {namespaces: [ops]}}]}
      validate:
        message: Only agents run beside the control plane.
        pattern: {spec: {=(tolerations): [{key: "!node-role.kubernetes.io/*"}]}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: scheduler-picks-the-node}
  spec:
    validationFailureAction: Enforce
    background: false
    rules:
    - name: node-name
      match: {any: [{resources: {kinds: [Pod], operations: [CREATE]}}]}
      exclude: {any: [{subjects: [{kind: ServiceAccount, namespace: kube-system, name: platform-operator}]}]}
      validate:
        message: Leave the choice of a node to the scheduler.
        pattern: {spec: {X(nodeName): "null"}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-exec-into-card-data}
  spec:
    validationFailureAction: Enforce
    background: false
    rules:
    - name: exec
      match: {any: [{resources: {kinds: [Pod/exec], namespaceSelector: {matchLabels: {compliance: pci}}}}]}
      exclude: {any: [{subjects: [{kind: Group, name: incident-response}, {kind: User, name: "lead@*"}]}]}
      validate:
        message: Only a lead or a responder may enter these pods.
        deny: {}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-debug-containers-in-production}
  spec:
    validationFailureAction: Enforce
    background: false
    rules:
    - name: ephemeral
      match:
        any:
        - resources: {kinds: [Pod/ephemeralcontainers], namespaceSelector: {matchLabels: {environment: production}}}
      exclude: {any: [{resources: {annotations: {debug.example/approved: "true"}}}]}
      validate:
        message: Debugging in production needs approval.
        pattern: {spec: {X(ephemeralContainers): "null"}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: only-the-scheduler-binds}
  spec:
    validationFailureAction: Enforce
    background: false
    rules:
    - name: bindings
      match: {any: [{resources: {kinds: [Pod/binding]}}]}
      exclude: {any: [{subjects: [{kind: User, name: "system:kube-scheduler"}]}]}
      validate:
        message: Only the scheduler binds pods.
        deny: {}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: node-pools-are-fixed}
  spec:
    validationFailureAction: Enforce
    background: false
    rules:
    - name: pool-label
      match: &node-updates {any: [{resources: {kinds: [Node], operations: [UPDATE]}}]}
      exclude: {any: [{clusterRoles: [platform-operator]}]}
      validate:
        message: A node stays in its pool.
        allowExistingViolations: false
        deny:
          conditions:
            any:
            - key: "{{ request.object.metadata.labels.pool || '' }}"
              operator: NotEquals
              value: "{{ request.oldObject.metadata.labels.pool || '' }}"

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-evicting-taints}
  spec:
    validationFailureAction: Enforce
    background: false
    rules:
    - name: no-execute
      match: *node-updates
      exclude: {any: [{subjects: [{kind: ServiceAccount, namespace: kube-system, name: node-controller}]}]}
      validate:
        message: Drain a node in place of tainting it with NoExecute.
        deny:
          conditions:
            any:
            - {key: NoExecute, operator: AnyIn, value: "{{ request.object.spec.taints[].effect || `[]` }}"}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-new-administrators}
  spec:
    validationFailureAction: Enforce
    background: false
    rules:
    - name: strong-roles
      match: {any: [{resources: {kinds: [RoleBinding, ClusterRoleBinding]}}]}
      exclude: {any: [{subjects: [{kind: Group, name: platform-admins}]}]}
      validate:
        message: Ask the platform team for this role.
        pattern: {roleRef: {name: "!cluster-admin & !platform-operator"}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-wildcard-verbs}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: verbs
      match: {any: [{resources: {kinds: [Role, ClusterRole]}}]}
      validate:
        message: List the verbs that the role needs.
        deny: {conditions: {any: [{key: "{{ contains(request.object.rules[].verbs[] || `[]`, '*') }}", operator: Equals, value: true}]}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: no-lasting-tokens}
  spec:
    validationFailureAction: Enforce
    rules:
    - name: token-secrets
      match: {any: [{resources: {kinds: [Secret]}}]}
      validate:
        message: Request a token that expires.
        pattern: {=(type): "!kubernetes.io/service-account-token"}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: pod-security-stays}
  spec:
    validationFailureAction: Enforce
    background: false
    rules:
    - name: enforce-label
      match: {any: [{resources: {kinds: [Namespace], operations: [UPDATE]}}]}
      preconditions:
        all:
        - {key: "{{ request.oldObject.metadata.labels.environment || '' }}", operator: Equals, value: production}
      validate:
        message: A production namespace keeps its level of Pod Security.
        deny:
          conditions:
            any:
            - key: '{{ request.object.metadata.labels."pod-security.kubernetes.io/enforce" || `""` }}'
              operator: NotEquals
              value: '{{ request.oldObject.metadata.labels."pod-security.kubernetes.io/enforce" || `""` }}'

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: default-seccomp}
  spec:
    rules:
    - name: seccomp
      match: &new-pods {any: [{resources: {kinds: [Pod], operations: [CREATE]}}]}
      mutate: {patchStrategicMerge: {spec: {securityContext: {+(seccompProfile): {type: RuntimeDefault}}}}}

- apiVersion: kyverno.io/v1
  kind: ClusterPolicy
  metadata: {name: cost-labels}
  spec:
    rules:
    - name: cost-centre
      match: *new-pods
      mutate: {patchStrategicMerge: {metadata: {labels: {+(cost.example/centre): "{{ request.namespace }}"}}}}
