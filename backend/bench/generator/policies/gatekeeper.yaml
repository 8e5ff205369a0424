# Gatekeeper's installation, and 8 constraints with their templates.
- apiVersion: v1
  kind: Service
  metadata: {name: gatekeeper-webhook-service, namespace: gatekeeper-system}
  spec: {selector: {app: gatekeeper-admin}, ports: [{port: 443, targetPort: 8080}]}
- apiVersion: config.gatekeeper.sh/v1alpha1
  kind: Config
  metadata: {name: config, namespace: gatekeeper-system}
  spec:
    match: [{excludedNamespaces: [kube-*, kyverno], processes: ["*"]}]
    sync: {syncOnly: [{group: "", version: v1, kind: Namespace}]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: gatekeeper-validating-webhook-configuration}
  webhooks:
  - name: validation.gatekeeper.sh
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig: {service: {namespace: gatekeeper-system, name: gatekeeper-webhook-service, path: /v1/admit}}
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [gatekeeper-system]}]
    rules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: ["*", pods/ephemeralcontainers, pods/eviction, pods/binding, deployments/scale]

- apiVersion: templates.gatekeeper.sh/v1
  kind: ConstraintTemplate
  metadata: {name: volumetypes}
  spec:
    crd: {spec: {names: {kind: VolumeTypes}, validation: &names {openAPIV3Schema: {type: object, properties: {names: {type: array}}}}}}
    targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package volumetypes
        violation[{"msg": sprintf("volumes of type %v are not allowed", [field])}] {
          input.review.object.spec.volumes[_][field]
          field != "name"
          not listed(field)
        }
        listed(field) { input.parameters.names[_] == field }
- apiVersion: constraints.gatekeeper.sh/v1beta1
  kind: VolumeTypes
  metadata: {name: plain-volumes}
  spec:
    match:
      kinds: &pods [{apiGroups: [""], kinds: [Pod]}]
      excludedNamespaces: [ops]
      namespaceSelector: {matchExpressions: [{key: environment, operator: In, values: [production, staging]}]}
    parameters: {names: [configMap, downwardAPI, emptyDir, persistentVolumeClaim, projected, secret]}

- apiVersion: templates.gatekeeper.sh/v1
  kind: ConstraintTemplate
  metadata: {name: requiredlabels}
  spec:
    crd: {spec: {names: {kind: RequiredLabels}, validation: *names}}
    targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package requiredlabels
        violation[{"msg": sprintf("the labels %v are missing", [missing])}] {
          missing := {name | name := input.parameters.names[_]} - {name | input.review.object.metadata.labels[name]}
          count(missing) > 0
        }
- apiVersion: constraints.gatekeeper.sh/v1beta1
  kind: RequiredLabels
  metadata: {name: pods-name-their-app}
  spec:
    match: {kinds: *pods, namespaceSelector: {matchLabels: {environment: production}}}
    parameters: {names: [app]}

- apiVersion: templates.gatekeeper.sh/v1
  kind: ConstraintTemplate
  metadata: {name: maskedproc}
  spec:
    crd: {spec: {names: {kind: MaskedProc}}}
    targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package maskedproc
        violation[{"msg": sprintf("%v unmasks /proc", [container.name])}] {
          lists := ["containers", "initContainers", "ephemeralContainers"]
          container := input.review.object.spec[lists[_]][_]
          container.securityContext.procMount == "Unmasked"
        }
- apiVersion: constraints.gatekeeper.sh/v1beta1
  kind: MaskedProc
  metadata: {name: proc-stays-masked}
  spec:
    match: {kinds: *pods}

- apiVersion: templates.gatekeeper.sh/v1
  kind: ConstraintTemplate
  metadata: {name: imagedigests}
  spec:
    crd: {spec: {names: {kind: ImageDigests}}}
    targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package imagedigests
        violation[{"msg": sprintf("%v has no digest", [image])}] {
          image := input.review.object.spec.containers[_].image
          not regex.match("@sha256:[0-9a-f]{64}$", image)
        }
- apiVersion: constraints.gatekeeper.sh/v1beta1
  kind: ImageDigests
  metadata: {name: card-data-images-are-pinned}
  spec:
    enforcementAction: dryrun
    match: {kinds: *pods, namespaceSelector: {matchLabels: {compliance: pci}}}

- apiVersion: templates.gatekeeper.sh/v1
  kind: ConstraintTemplate
  metadata: {name: blankettolerations}
  spec:
    crd: {spec: {names: {kind: BlanketTolerations}}}
    targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package blankettolerations
        violation[{"msg": "a toleration must name its taint"}] {
          toleration := input.review.object.spec.tolerations[_]
          object.get(toleration, "key", "") == ""
          data.inventory.cluster.v1.Namespace[input.review.namespace].metadata.labels.environment != "development"
        }
- apiVersion: constraints.gatekeeper.sh/v1beta1
  kind: BlanketTolerations
  metadata: {name: tolerations-name-a-taint}
  spec:
    match: {kinds: *pods}

- apiVersion: templates.gatekeeper.sh/v1
  kind: ConstraintTemplate
  metadata: {name: fixedaccount}
  spec:
    crd: {spec: {names: {kind: FixedAccount}, validation: *names}}
    targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package fixedaccount
        violation[{"msg": "a workload may not change its account"}] {
          input.review.operation == "UPDATE"
          account(input.review.object) != account(input.review.oldObject)
          not trusted
        }
        account(workload) = object.get(workload.spec.template.spec, "serviceAccountName", "default")
        trusted { input.review.userInfo.groups[_] == input.parameters.names[_] }
- apiVersion: constraints.gatekeeper.sh/v1beta1
  kind: FixedAccount
  metadata: {name: workloads-keep-their-account}
  spec:
    match:
      kinds: [{apiGroups: [apps], kinds: [Deployment, DaemonSet, StatefulSet]}]
      namespaceSelector: {matchLabels: {compliance: pci}}
    parameters: {names: [platform-admins]}

- apiVersion: templates.gatekeeper.sh/v1
  kind: ConstraintTemplate
  metadata: {name: dangerousverbs}
  spec:
    crd: {spec: {names: {kind: DangerousVerbs}, validation: *names}}
    targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package dangerousverbs
        violation[{"msg": sprintf("a role may not grant %v", [verb])}] {
          verb := input.review.object.rules[_].verbs[_]
          verb == input.parameters.names[_]
        }
- apiVersion: constraints.gatekeeper.sh/v1beta1
  kind: DangerousVerbs
  metadata: {name: roles-do-not-escalate}
  spec:
    match: {kinds: [{apiGroups: [rbac.authorization.k8s.io], kinds: [Role, ClusterRole]}]}
    parameters: {names: [bind, escalate]}

- apiVersion: templates.gatekeeper.sh/v1
  kind: ConstraintTemplate
  metadata: {name: nodeports}
  spec:
    crd: {spec: {names: {kind: NodePorts}}}
    targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package nodeports
        violation[{"msg": "use a LoadBalancer or an Ingress"}] { input.review.object.spec.type == "NodePort" }
- apiVersion: constraints.gatekeeper.sh/v1beta1
  kind: NodePorts
  metadata: {name: no-node-ports}
  spec:
    match: {kinds: [{apiGroups: [""], kinds: [Service]}]}
