# Credentials, RBAC and namespaces.
- name: secrets-from-the-vault
  rules:
  - name: variables
    match: &pods {any: [{resources: {kinds: [Pod]}}]}
    validate:
      message: A variable may not come from a Secret.
      pattern:
        spec:
          containers: &no-variable [{=(env): [{=(valueFrom): {X(secretKeyRef): "null"}}]}]
          =(initContainers): *no-variable
          =(ephemeralContainers): *no-variable
  - name: environment
    match: *pods
    validate:
      message: The environment may not come from a Secret.
      pattern:
        spec:
          containers: &no-environment [{=(envFrom): [{X(secretRef): "null"}]}]
          =(initContainers): *no-environment
          =(ephemeralContainers): *no-environment
  - name: volumes
    match: *pods
    validate:
      message: A volume may not come from a Secret.
      pattern: {spec: {=(volumes): [{X(secret): "null"}]}}
- name: only-shared-secrets
  rules:
  - name: variables
    match: *pods
    preconditions: &written {all: [{key: "{{ request.operation || 'BACKGROUND' }}", operator: AnyIn, value: [CREATE, UPDATE]}]}
    validate:
      message: A variable may only come from a Secret named shared-*.
      pattern:
        spec:
          containers: &shared-variable [{=(env): [{=(valueFrom): {=(secretKeyRef): {name: shared-*}}}]}]
          =(initContainers): *shared-variable
  - name: environment
    match: *pods
    preconditions: *written
    validate:
      message: The environment may only come from a Secret named shared-*.
      pattern:
        spec:
          containers: &shared-environment [{=(envFrom): [{=(secretRef): {name: shared-*}}]}]
          =(initContainers): *shared-environment
  - name: volumes
    match: *pods
    preconditions: *written
    validate:
      message: A volume may only come from a Secret named shared-*.
      pattern: {spec: {=(volumes): [{=(secret): {secretName: shared-*}}]}}
- name: no-token-unless-needed
  rules:
  - name: automount
    match: *pods
    preconditions:
      all: [{key: "{{ request.object.metadata.labels.\"platform.example/api-client\" || '' }}", operator: NotEquals, value: "true"}]
    validate:
      message: Only an API client may mount its token.
      pattern: {spec: {automountServiceAccountToken: "false"}}
- name: no-secrets-on-service-accounts
  rules:
  - name: secrets
    match: {any: [{resources: {kinds: [ServiceAccount]}}]}
    validate: {message: A ServiceAccount may not list Secrets., pattern: {X(secrets): "null"}}
- name: no-long-lived-tokens
  rules:
  - name: type
    match: {any: [{resources: {kinds: [Secret]}}]}
    validate: {message: Use the TokenRequest API., pattern: {type: "!kubernetes.io/service-account-token"}}
- name: no-new-cluster-admins
  rules:
  - name: role
    match: &bindings {any: [{resources: {kinds: [ClusterRoleBinding, RoleBinding]}}]}
    validate: {message: cluster-admin may not be bound., pattern: {roleRef: {name: "!cluster-admin"}}}
- name: no-bindings-for-everyone
  rules:
  - name: subjects
    match: *bindings
    validate:
      message: A role may not be bound to everyone.
      deny:
        conditions:
          any:
          - key: "{{ request.object.subjects[].name || `[]` }}"
            operator: AnyIn
            value: [system:anonymous, system:authenticated, system:unauthenticated]
- name: no-certificate-approvers
  rules:
  - name: approval
    match: &cluster-roles {any: [{resources: {kinds: [ClusterRole]}}]}
    validate:
      message: A role may not approve certificates.
      foreach:
      - list: request.object.rules[]
        deny:
          conditions:
            all:
            - {key: "{{ element.resources || `[]` }}", operator: AnyIn, value: [certificatesigningrequests/approval]}
            - {key: "{{ element.verbs }}", operator: AnyIn, value: [patch, update]}
  - name: signers
    match: *cluster-roles
    validate:
      message: A role may not approve for a signer.
      foreach:
      - list: request.object.rules[]
        deny: {conditions: {all: [{key: approve, operator: AnyIn, value: "{{ element.verbs }}"}]}}
- name: no-webhook-editors
  rules:
  - name: webhooks
    match: *cluster-roles
    validate:
      message: A role may not change webhooks.
      foreach:
      - list: request.object.rules[]
        deny:
          conditions:
            all:
            - {key: "{{ element.apiGroups || `[]` }}", operator: AnyIn, value: [admissionregistration.k8s.io]}
            - {key: "{{ element.verbs }}", operator: AnyIn, value: [create, patch, update]}
- name: no-kubelet-proxy
  rules:
  - name: proxy
    match: *cluster-roles
    validate:
      message: A role may not reach the kubelet's API.
      deny: {conditions: {any: [{key: nodes/proxy, operator: AnyIn, value: "{{ request.object.rules[].resources[] || `[]` }}"}]}}
- name: no-secret-readers
  rules:
  - name: secrets
    match: &roles {any: [{resources: {kinds: [ClusterRole, Role]}}]}
    validate:
      message: A role may not read Secrets.
      deny:
        conditions:
          any:
          - key: [get, list, watch]
            operator: AnyIn
            value: "{{ request.object.rules[?contains(resources || `[]`, 'secrets')].verbs[] || `[]` }}"
- name: no-wildcard-verbs
  rules:
  - name: verbs
    match: *roles
    validate:
      message: A role must list its verbs.
      deny: {conditions: {any: [{key: "{{ contains(request.object.rules[].verbs[] || `[]`, '*') }}", operator: Equals, value: true}]}}
- name: stated-pod-security
  rules:
  - name: label
    match: &namespaces {any: [{resources: {kinds: [Namespace]}}]}
    validate:
      message: A namespace must state its Pod Security level.
      pattern: {metadata: {labels: {pod-security.kubernetes.io/enforce: "?*"}}}
- name: privileged-namespaces-by-admins
  rules:
  - name: level
    match: {any: [{resources: {kinds: [Namespace], selector: {matchLabels: {pod-security.kubernetes.io/enforce: privileged}}}}]}
    exclude: {any: [{clusterRoles: [cluster-admin]}]}
    validate: {message: Only a cluster admin may make a namespace privileged., deny: {}}
- name: namespaces-join-the-mesh
  rules:
  - name: label
    match: *namespaces
    validate: {message: A namespace must join the mesh., pattern: {metadata: {labels: {istio-injection: enabled}}}}
- name: namespaces-name-a-contact
  rules:
  - name: annotation
    match: *namespaces
    validate:
      message: A namespace must name whom to write to.
      pattern: {metadata: {annotations: {platform.example/contact: "?*@?*"}}}
