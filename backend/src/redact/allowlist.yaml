# The fields whose values a snapshot keeps. Any other text or number becomes `<redacted>`.
# Add a field here when the analysis or a page starts to read it, and raise `REDACTION_VERSION` if you remove one.
#
#   name             keeps the field's text or number, or a list of those
#   name: [...]      goes on into the field; paths pass through lists
#   "prefix*"        stands for every key that starts so
#   "**"             keeps everything below
#   $part            stands for an entry of `parts`
#   (filter)         keeps only some of the text: see `Filter` in fields.rs

everyKind: [apiVersion, kind, {metadata: $metadata}]

# By `group/Kind`, or `group/*`. The core group is empty.
kinds:
  kubereach/Collection: "**"

  /Namespace: {spec: finalizers, status: phase}
  /Node: $node
  /ServiceAccount: $serviceAccount
  /Secret: type
  /Service: $service
  /PersistentVolume: $persistentVolume
  /PersistentVolumeClaim: {spec: $claimSpec, status: phase}
  networking.k8s.io/Ingress:
    spec:
      defaultBackend: {service: name}
      rules: {http: {paths: {backend: {service: name}}}}
  policy/PodDisruptionBudget:
    spec: [minAvailable, maxUnavailable, unhealthyPodEvictionPolicy, {selector: $selector}]
    status: [disruptionsAllowed, currentHealthy, desiredHealthy, expectedPods]
  storage.k8s.io/CSIDriver: {spec: volumeLifecycleModes}

  /Pod: {spec: $podSpec, status: [phase, $conditions]}
  /ReplicationController: [$controller, {spec: {selector: "*"}}]
  apps/Deployment: $controller
  apps/ReplicaSet: $controller
  apps/StatefulSet: $controller
  apps/DaemonSet: $controller
  batch/Job: $controller
  batch/CronJob: $controller

  rbac.authorization.k8s.io/Role: $role
  rbac.authorization.k8s.io/ClusterRole: $role
  rbac.authorization.k8s.io/RoleBinding: $binding
  rbac.authorization.k8s.io/ClusterRoleBinding: $binding

  apiextensions.k8s.io/CustomResourceDefinition:
    spec:
      - group
      - scope
      - names: [kind, listKind, plural, singular, shortNames, categories]
      - versions: name
      - conversion: [strategy, {webhook: {clientConfig: $clientConfig}}]
  apiregistration.k8s.io/APIService:
    spec: [group, version, {service: [namespace, name, port]}]

  admissionregistration.k8s.io/ValidatingAdmissionPolicy: {spec: $celPolicy}
  admissionregistration.k8s.io/*:
    webhooks: [name, failurePolicy, sideEffects, $matching, {clientConfig: $clientConfig, matchConditions: $expression}]
    spec: [$celMatching, $celMutation, policyName, {matchResources: $matching}]

  kyverno.io/ClusterPolicy: $kyvernoPolicy
  kyverno.io/Policy: $kyvernoPolicy
  kyverno.io/PolicyException:
    spec: {exceptions: [policyName, ruleNames], match: "**", conditions: "**", podSecurity: "**"}
  policies.kyverno.io/ValidatingPolicy: {spec: $celPolicy}
  policies.kyverno.io/NamespacedValidatingPolicy: {spec: $celPolicy}
  policies.kyverno.io/PolicyException:
    spec: [images, allowedValues, {policyRefs: [kind, name]}]
  policies.kyverno.io/*:
    spec: [$celMatching, $celMutation, {evaluation: mode, autogen: {podControllers: controllers}}]

  templates.gatekeeper.sh/ConstraintTemplate:
    spec:
      crd: {spec: {names: kind, validation: "**"}}
      targets: [target, $regoSource, {code: [engine, {source: [$regoSource, $celPolicy]}]}]
  constraints.gatekeeper.sh/*:
    spec:
      - enforcementAction
      - scopedEnforcementActions: [action, {enforcementPoints: name}]
      - match: "**"
      - parameters: "**"
  mutations.gatekeeper.sh/*:
    spec: [location, {applyTo: [groups, versions, kinds], match: "**"}]
  config.gatekeeper.sh/Config:
    spec: {match: [excludedNamespaces, processes], sync: {syncOnly: [group, version, kind]}}
  syncset.gatekeeper.sh/SyncSet:
    spec: {gvks: [group, version, kind]}

  capsule.clastix.io/CapsuleConfiguration:
    spec: [userGroups, userNames, ignoreUserWithGroups, {users: [kind, name], nodeMetadata: $capsuleForbidden}]
    status: {users: [kind, name]}
  capsule.clastix.io/Tenant:
    spec:
      owners: [kind, name, clusterRoles]
      priorityClasses: [allowed, allowedRegex, $selector]
      namespaceOptions: [$capsuleForbidden, {additionalMetadata: {labels: "*"}, additionalMetadataList: {labels: "*"}}]
    status: [namespaces, {owners: [kind, name, clusterRoles]}]

# The flags that keep their value in a container's `command` and `args`.
flags:
  # kube-apiserver
  - authorization-config
  - authorization-mode
  - disable-admission-plugins
  - enable-admission-plugins
  # Kyverno
  - exceptionNamespace
  # kube-mgmt
  - data-label
  - data-value
  - namespaces
  - policies
  - policy-label
  - policy-value
  - replicate
  - replicate-cluster
  - replicate-ignore-namespaces
  - replicate-path
  # Gatekeeper
  - exempt-namespace
  - exempt-namespace-prefix
  - exempt-namespace-suffix
  # Capsule
  - configuration-name

# Likewise the flags that need no value, so that the word after one may be anything.
switches:
  # kube-apiserver
  - enable-bootstrap-token-auth
  # Kyverno
  - enablePolicyException
  - forceFailurePolicyIgnore
  # kube-mgmt
  - enable-data
  - enable-policies

parts:
  metadata:
    - [name, generateName, namespace, uid, resourceVersion, generation, finalizers]
    - [creationTimestamp, deletionTimestamp, deletionGracePeriodSeconds]
    - labels: "*"
    - ownerReferences: [apiVersion, kind, name, uid]
    - annotations: $annotations
  annotations:
    # Whose token a Secret is, and which cloud identity a ServiceAccount has.
    - kubernetes.io/service-account.name
    - kubernetes.io/service-account.uid
    - eks.amazonaws.com/role-arn
    - iam.gke.io/gcp-service-account
    - azure.workload.identity/client-id
    # What manages the object.
    - meta.helm.sh/release-name
    - meta.helm.sh/release-namespace
    - argocd.argoproj.io/tracking-id
    - kustomize.toolkit.fluxcd.io/reconcile
    - rbac.authorization.kubernetes.io/autoupdate
    # Admission.
    - container.apparmor.security.beta.kubernetes.io/*
    - container.seccomp.security.alpha.kubernetes.io/*
    - seccomp.security.alpha.kubernetes.io/pod
    - pod-policies.kyverno.io/autogen-controllers
    - openpolicyagent.org/kube-mgmt-status: [(json), status]
    - openpolicyagent.org/policy-status: [(json), status]
    - openpolicyagent.org/data-status: [(json), status]
  selector: {matchLabels: "*", matchExpressions: $requirement}
  requirement: [key, operator, values]
  conditions: {conditions: [type, status]}

  # Which ConfigMaps get these three is decided in config_maps.rs.
  awsAuth:
    data: {mapRoles: [(yaml), rolearn, userarn, username, groups], mapUsers: [(yaml), rolearn, userarn, username, groups]}
  kyvernoSettings:
    data:
      - [resourceFilters, defaultRegistry, enableDefaultRegistryMutation]
      - [excludeUsernames, excludeGroups, excludeRoles, excludeClusterRoles, excludeGroupRole]
  opaConfigMap: {data: {"*": (opa)}}

  node:
    spec: [providerID, podCIDR, podCIDRs, {taints: [key, value, effect, timeAdded]}]
    status:
      - $conditions
      - {addresses: [type, address], capacity: "*", allocatable: "*"}
      - nodeInfo:
          - [kubeletVersion, kubeProxyVersion, containerRuntimeVersion, kernelVersion, osImage]
          - [operatingSystem, architecture, machineID, systemUUID, bootID]
  serviceAccount: {secrets: [apiVersion, kind, namespace, name, uid], imagePullSecrets: name}
  service:
    spec:
      - [type, clusterIP, clusterIPs, externalIPs, externalTrafficPolicy, internalTrafficPolicy, sessionAffinity]
      - {selector: "*", ports: [name, protocol, port, targetPort, nodePort]}
  persistentVolume:
    spec:
      - [accessModes, storageClassName, volumeMode, persistentVolumeReclaimPolicy]
      - {capacity: "*", claimRef: [namespace, name], nodeAffinity: {required: {nodeSelectorTerms: $nodeTerm}}}
      - {hostPath: [path, type], local: path, csi: driver}
    status: phase
  claimSpec:
    - [accessModes, storageClassName, volumeMode, volumeName]
    - {resources: $resources, selector: $selector}
  role:
    rules: [apiGroups, resources, resourceNames, nonResourceURLs, verbs]
    aggregationRule: {clusterRoleSelectors: $selector}
  binding:
    roleRef: [apiGroup, kind, name]
    subjects: [apiGroup, kind, namespace, name]

  controller: {spec: $controllerSpec, status: [replicas, failed, $conditions]}
  controllerSpec:
    - [replicas, minReadySeconds, revisionHistoryLimit, progressDeadlineSeconds, serviceName, podManagementPolicy]
    - [schedule, concurrencyPolicy, backoffLimit, completions, parallelism, activeDeadlineSeconds]
    - ttlSecondsAfterFinished
    - selector: $selector
    - {strategy: $strategy, updateStrategy: $strategy}
    - template: {metadata: $metadata, spec: $podSpec}
    - jobTemplate: {metadata: $metadata, spec: $controllerSpec}
    - volumeClaimTemplates: {metadata: $metadata, spec: $claimSpec}
  strategy: [type, {rollingUpdate: [maxSurge, maxUnavailable, partition]}]

  # A path's request may copy a pod, and admission judges all of it. So a pod keeps every field that is a name, a
  # reference, a choice or an amount. It loses those that hold free text.
  podSpec:
    - [serviceAccountName, serviceAccount, nodeName, schedulerName, runtimeClassName, hostname, subdomain]
    - [priorityClassName, priority, preemptionPolicy, restartPolicy, dnsPolicy]
    - [terminationGracePeriodSeconds, activeDeadlineSeconds]
    - {containers: $container, initContainers: $container, ephemeralContainers: $container, volumes: $volume}
    - {securityContext: $securityContext, os: name, imagePullSecrets: name, resources: $resources, overhead: "*"}
    - {schedulingGates: name, readinessGates: conditionType, nodeSelector: "*", affinity: $affinity}
    - tolerations: [key, operator, value, effect, tolerationSeconds]
    - topologySpreadConstraints:
        - [topologyKey, whenUnsatisfiable, maxSkew, minDomains, matchLabelKeys, nodeAffinityPolicy, nodeTaintsPolicy]
        - labelSelector: $selector
    - resourceClaims: [name, resourceClaimName, resourceClaimTemplateName]
    - hostAliases: [ip, hostnames]
    - dnsConfig: [nameservers, searches, {options: [name, value]}]
  container:
    - [name, image, imagePullPolicy, restartPolicy, targetContainerName]
    - [terminationMessagePath, terminationMessagePolicy]
    - {command: (flags), args: (flags), securityContext: $securityContext, resources: $resources}
    - ports: [name, protocol, containerPort, hostPort, hostIP]
    - env: [name, {valueFrom: [$fieldReference, {secretKeyRef: [name, key], configMapKeyRef: [name, key]}]}]
    - envFrom: [prefix, {secretRef: name, configMapRef: name}]
    - volumeMounts: [name, mountPath, subPath, subPathExpr, mountPropagation, recursiveReadOnly]
    - volumeDevices: [name, devicePath]
    - resizePolicy: [resourceName, restartPolicy]
    - restartPolicyRules: [action, {exitCodes: [operator, values]}]
    - {livenessProbe: $probe, readinessProbe: $probe, startupProbe: $probe}
    - lifecycle: [stopSignal, {postStart: $handler, preStop: $handler}]
  probe:
    - $handler
    - [initialDelaySeconds, periodSeconds, timeoutSeconds, terminationGracePeriodSeconds]
    - [successThreshold, failureThreshold]
  handler: {httpGet: [host, port, scheme, {httpHeaders: name}], tcpSocket: [host, port], grpc: port, sleep: seconds}
  resources: {limits: "*", requests: "*", claims: [name, request]}
  fieldReference: {fieldRef: [apiVersion, fieldPath], resourceFieldRef: [containerName, resource, divisor]}
  securityContext:
    - [runAsUser, runAsGroup, fsGroup, fsGroupChangePolicy, supplementalGroups, supplementalGroupsPolicy]
    - [procMount, seLinuxChangePolicy]
    - {capabilities: [add, drop], sysctls: [name, value], seLinuxOptions: [user, role, type, level]}
    - {seccompProfile: [type, localhostProfile], appArmorProfile: [type, localhostProfile]}
    - windowsOptions: [runAsUserName, gmsaCredentialSpecName]
  volume:
    - name
    - {hostPath: [path, type], emptyDir: [medium, sizeLimit], persistentVolumeClaim: claimName}
    - {secret: [secretName, $files], configMap: [name, $files], downwardAPI: $files}
    - {csi: [driver, fsType, {nodePublishSecretRef: name}], flexVolume: driver, image: [reference, pullPolicy]}
    - ephemeral: {volumeClaimTemplate: {metadata: $metadata, spec: $claimSpec}}
    - projected:
        - defaultMode
        - sources:
            serviceAccountToken: [audience, expirationSeconds, path]
            secret: [name, $files]
            configMap: [name, $files]
            downwardAPI: $files
            clusterTrustBundle: [name, signerName, path, {labelSelector: $selector}]
  files: [defaultMode, {items: [key, path, mode, $fieldReference]}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: $nodeTerm}
      preferredDuringSchedulingIgnoredDuringExecution: [weight, {preference: $nodeTerm}]
    podAffinity: $podAffinity
    podAntiAffinity: $podAffinity
  nodeTerm: {matchExpressions: $requirement, matchFields: $requirement}
  podAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: $podTerm
    preferredDuringSchedulingIgnoredDuringExecution: [weight, {podAffinityTerm: $podTerm}]
  podTerm:
    - [topologyKey, namespaces, matchLabelKeys, mismatchLabelKeys]
    - {labelSelector: $selector, namespaceSelector: $selector}

  clientConfig: {url: (webhook-url), service: [namespace, name, port, {path: (webhook-path)}]}
  matching:
    - matchPolicy
    - {rules: $resourceRule, resourceRules: $resourceRule, excludeResourceRules: $resourceRule}
    - {namespaceSelector: $selector, objectSelector: $selector}
  resourceRule: [operations, apiGroups, apiVersions, resources, resourceNames, scope]
  expression: [name, message, reason, {expression: (cel), messageExpression: (cel)}]
  celPolicy: [$celMatching, {variables: $expression, validations: $expression}]
  celMatching:
    - [failurePolicy, validationActions]
    - {matchConstraints: $matching, matchConditions: $expression}
    - paramKind: [apiVersion, kind]
    - paramRef: [namespace, name, parameterNotFoundAction, {selector: $selector}]
  # Only the match conditions of a CEL policy that mutates, generates or verifies images are evaluated.
  celMutation:
    mutations: [patchType, {applyConfiguration: $writingExpression, jsonPatch: $writingExpression}]
    variables: [name, $writingExpression]
    validations: $writingExpression
  writingExpression: {expression: (cel-mutation)}
  regoSource: [version, {rego: (rego), libs: (rego)}]

  kyvernoPolicy:
    spec:
      - [failurePolicy, applyRules, validationFailureAction]
      - validationFailureActionOverrides: "**"
      - webhookConfiguration: [failurePolicy, {matchConditions: $expression}]
      - rules:
          - [name, $kyvernoScope]
          - {match: "**", exclude: "**", imageExtractors: "**", celPreconditions: $expression}
          - validate:
              - [message, failureAction, $kyvernoValidation]
              - {failureActionOverrides: "**", podSecurity: "**", cel: [$celPolicy, {expressions: $expression}]}
          - mutate: $kyvernoMutation
          - verifyImages: [failureAction, image, imageReferences, skipImageReferences]
          - generate: [apiVersion, kind, namespace, name]
  kyvernoScope:
    preconditions: "**"
    context:
      - name
      - {variable: "**", configMap: [namespace, name]}
      - apiCall: [method, jmesPath, {urlPath: (api-path), default: "**"}]
  kyvernoValidation:
    {pattern: "**", anyPattern: "**", deny: "**", foreach: [list, $kyvernoScope, $kyvernoValidation]}
  kyvernoMutation:
    patchStrategicMerge: [(kyverno-anchors), $mutatedObject]
    patchesJson6902: [(json-patch), $mutatedObject]
    foreach: [list, order, $kyvernoScope, $kyvernoMutation]
  # What a mutation writes is kept where an object would keep it.
  mutatedObject:
    - [apiVersion, kind, type, $controller, $node, $serviceAccount, $service, $persistentVolume, $role, $binding]
    - {metadata: $metadata, spec: [$podSpec, $claimSpec]}

  capsuleForbidden: {forbiddenLabels: [denied, deniedRegex], forbiddenAnnotations: [denied, deniedRegex]}
