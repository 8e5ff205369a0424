# How pods and their controllers are to be written.
- name: not-in-default
  rules:
  - name: pods
    match: &pods {any: [{resources: {kinds: [Pod]}}]}
    validate: &not-default
      message: The namespace default is not for workloads.
      pattern: {metadata: {namespace: "!default"}}
  - name: controllers
    match: {any: [{resources: {kinds: [DaemonSet, Deployment, Job, StatefulSet]}}]}
    validate: *not-default
- name: no-retired-images
  rules:
  - name: retired
    match: *pods
    validate:
      message: This image is retired.
      foreach:
      - {list: request.object.spec.containers, pattern: &not-retired {image: "!*legacy-agent*"}}
      - {list: request.object.spec.initContainers, pattern: *not-retired}
      - {list: request.object.spec.ephemeralContainers, pattern: *not-retired}
- name: fixed-tags
  rules:
  - name: has-tag
    match: *pods
    validate:
      message: An image needs a tag.
      foreach:
      - {list: request.object.spec.containers, pattern: {image: "*:*"}}
      - {list: request.object.spec.initContainers, pattern: {image: "*:*"}}
      - {list: request.object.spec.ephemeralContainers, pattern: {image: "*:*"}}
  - name: not-moving
    match: *pods
    validate:
      message: The tags latest and main move.
      foreach:
      - {list: request.object.spec.containers, pattern: &not-moving {image: "!*:latest & !*:main"}}
      - {list: request.object.spec.initContainers, pattern: *not-moving}
      - {list: request.object.spec.ephemeralContainers, pattern: *not-moving}
- name: approved-registries
  rules:
  - name: registry
    match: *pods
    validate:
      message: Images come from registry.example or its mirror.
      pattern:
        spec:
          containers: &approved [{image: "registry.example/* | mirror.example/*"}]
          =(initContainers): *approved
          =(ephemeralContainers): *approved
- name: pinned-digests
  rules:
  - name: digest
    match: *pods
    validate:
      message: An image must be pinned to a digest.
      pattern:
        spec:
          containers: &pinned [{image: "*@sha256:*"}]
          =(initContainers): *pinned
          =(ephemeralContainers): *pinned
- name: requests-and-limits
  rules:
  - name: resources
    match: *pods
    validate:
      message: A container needs requests, and a limit on memory.
      pattern:
        spec:
          containers: &sized [{resources: {requests: {cpu: "?*", memory: "?*"}, limits: {memory: "?*"}}}]
          =(initContainers): *sized
- name: bounded-cpu
  rules:
  - name: limit
    match: *pods
    validate:
      message: A container needs a limit of at most 8 CPUs.
      pattern:
        spec:
          containers: &bounded [{resources: {limits: {cpu: "<=8"}}}]
          =(initContainers): *bounded
- name: no-memory-overcommit
  rules:
  - name: memory
    match: *pods
    validate:
      message: A container must request all the memory that it may use.
      deny:
        conditions:
          any:
          - key: "{{ request.object.spec.containers[?resources.requests.memory != resources.limits.memory] | length(@) }}"
            operator: GreaterThan
            value: 0
- name: guaranteed-quality-of-service
  rules:
  - name: guaranteed
    match: *pods
    preconditions: &written {all: [{key: "{{ request.operation || 'BACKGROUND' }}", operator: AnyIn, value: [CREATE, UPDATE]}]}
    validate:
      message: A container's limits must equal its requests.
      foreach:
      - list: request.object.spec.containers
        pattern:
          resources:
            requests: {cpu: "?*", memory: "?*"}
            limits: {cpu: "{{ element.resources.requests.cpu || '' }}", memory: "{{ element.resources.requests.memory || '' }}"}
- name: some-probe
  rules:
  - name: probes
    match: *pods
    preconditions: *written
    validate:
      message: A container needs a probe.
      foreach:
      - list: request.object.spec.containers[]
        deny:
          conditions:
            all:
            - {key: livenessProbe, operator: AllNotIn, value: "{{ element.keys(@)[] }}"}
            - {key: readinessProbe, operator: AllNotIn, value: "{{ element.keys(@)[] }}"}
            - {key: startupProbe, operator: AllNotIn, value: "{{ element.keys(@)[] }}"}
- name: distinct-probes
  rules:
  - name: distinct
    match: {any: [{resources: {kinds: [DaemonSet, Deployment, StatefulSet]}}]}
    validate:
      message: The liveness probe must differ from the readiness probe.
      deny:
        conditions:
          any:
          - key: "{{ request.object.spec.template.spec.containers[?livenessProbe == readinessProbe] | length(@) }}"
            operator: GreaterThan
            value: 0
- name: no-downloads-in-probes
  rules:
  - name: commands
    match: *pods
    preconditions:
      all: [{key: "{{ length(request.object.spec.containers[].livenessProbe.exec.command[] || `[]`) }}", operator: GreaterThan, value: 0}]
    validate:
      message: A probe may not run curl, wget or nc.
      deny:
        conditions:
          any: [{key: [curl, wget, nc], operator: AnyIn, value: "{{ request.object.spec.containers[].livenessProbe.exec.command[] }}"}]
- name: known-platform-annotations
  rules:
  - name: annotations
    match: *pods
    validate:
      message: This annotation of the platform is not for tenants.
      deny:
        conditions:
          all:
          - key: "{{ request.object.metadata.annotations || `{}` | keys(@)[?starts_with(@, 'platform.example/')] }}"
            operator: AnyNotIn
            value: [platform.example/owner, platform.example/lifetime]
- name: named-owner
  rules:
  - name: owner
    match: *pods
    validate:
      message: A pod must name its owner.
      pattern: {metadata: {annotations: {platform.example/owner: "?*"}}}
- name: short-lifetime
  rules:
  - name: lifetime
    match: *pods
    validate:
      message: A pod may ask to live for twelve hours at most.
      deny:
        conditions:
          any: [{key: "{{ request.object.metadata.annotations.\"platform.example/lifetime\" || '0s' }}", operator: GreaterThan, value: 12h}]
- name: semantic-version-label
  rules:
  - name: version
    match: *pods
    validate:
      message: The label version must be like 1.2.3.
      deny:
        conditions:
          all: [{key: "{{ regex_match('^[0-9]+[.][0-9]+[.][0-9]+$', request.object.metadata.labels.version || 'none') }}", operator: Equals, value: false}]
- name: no-preloaded-libraries
  rules:
  - name: environment
    match: *pods
    validate:
      message: A container may not set LD_PRELOAD.
      pattern: {spec: {containers: [{=(env): [{name: "!LD_PRELOAD"}]}]}}
- name: few-containers
  rules:
  - name: count
    match: *pods
    preconditions: *written
    validate:
      message: A pod may have five containers at most.
      deny: {conditions: {any: [{key: "{{ length(request.object.spec.containers) }}", operator: GreaterThan, value: 5}]}}
- name: named-ports
  rules:
  - name: names
    match: *pods
    validate:
      message: A container must name its ports.
      pattern: {spec: {containers: [{ports: [{name: "?*"}]}]}}
- name: stated-priority
  rules:
  - name: priority
    match: *pods
    validate:
      message: A pod needs a priority class.
      pattern: {spec: {priorityClassName: "?*"}}
- name: two-replicas
  rules:
  - name: replicas
    match: {any: [{resources: {kinds: [Deployment]}}]}
    validate:
      message: A Deployment needs two replicas at least.
      pattern: {spec: {replicas: ">=2"}}
- name: jobs-from-cron-jobs
  rules:
  - name: owner
    match: {any: [{resources: {kinds: [Job]}}]}
    preconditions:
      any: [{key: "{{ request.object.metadata.ownerReferences[0].kind || '' }}", operator: NotEquals, value: CronJob}]
    validate: {message: Only a CronJob may start a Job., deny: {}}
- name: budgets-allow-a-drain
  rules:
  - name: unavailable
    match: {any: [{resources: {kinds: [PodDisruptionBudget]}}]}
    preconditions: *written
    validate:
      message: A budget must let one pod go.
      deny: {conditions: {any: [{key: "{{ request.object.spec.minAvailable || '' }}", operator: Equals, value: 100%}]}}
- name: mesh-sidecar-stays
  rules:
  - name: injection
    match: *pods
    validate:
      message: A pod may not opt out of the mesh.
      pattern: {metadata: {=(annotations): {=(sidecar.istio.io/inject): "!false"}}}
- name: mesh-sees-all-ports
  rules:
  - name: ports
    match: *pods
    validate:
      message: A pod may not take ports out of the mesh.
      pattern:
        metadata:
          =(annotations):
            X(traffic.sidecar.istio.io/excludeInboundPorts): "null"
            X(traffic.sidecar.istio.io/excludeOutboundPorts): "null"
