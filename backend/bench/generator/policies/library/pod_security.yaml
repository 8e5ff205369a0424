# What a pod may do to its node. The ninth policy enforces the Pod Security Standards' baseline.
- name: host-ports-in-the-reserved-range
  rules:
  - name: range
    match: &pods {any: [{resources: {kinds: [Pod]}}]}
    preconditions: &not-deleted {all: [{key: "{{ request.operation || 'BACKGROUND' }}", operator: NotEquals, value: DELETE}]}
    validate:
      message: A host port must be from 9100 to 9199.
      deny:
        conditions:
          all:
          - key: "{{ request.object.spec.[containers, initContainers, ephemeralContainers][].ports[].hostPort }}"
            operator: AnyNotIn
            value: 9100-9199
- name: no-windows-host-process
  rules:
  - name: host-process
    match: *pods
    validate:
      message: A container may not be a Windows host process.
      pattern:
        spec:
          containers: &no-host-process [{=(securityContext): {=(windowsOptions): {=(hostProcess): "false"}}}]
          =(initContainers): *no-host-process
          =(ephemeralContainers): *no-host-process
- name: unprivileged-containers
  rules:
  - name: privileged
    match: *pods
    validate:
      message: A container may not be privileged.
      pattern:
        spec:
          containers: &unprivileged [{=(securityContext): {=(privileged): "false"}}]
          =(initContainers): *unprivileged
          =(ephemeralContainers): *unprivileged
- name: confined-selinux
  rules:
  - name: type
    match: *pods
    validate:
      message: The SELinux type must be one for containers.
      pattern:
        spec:
          =(securityContext): &type {=(seLinuxOptions): {=(type): container_t | container_init_t}}
          containers: &types [{=(securityContext): *type}]
          =(initContainers): *types
          =(ephemeralContainers): *types
  - name: user-and-role
    match: *pods
    validate:
      message: A pod may not choose its SELinux user or role.
      pattern:
        spec:
          =(securityContext): &user {=(seLinuxOptions): {X(user): "null", X(role): "null"}}
          containers: &users [{=(securityContext): *user}]
          =(initContainers): *users
          =(ephemeralContainers): *users
- name: confined-apparmor
  rules:
  - name: annotation
    match: *pods
    validate:
      message: AppArmor may not be turned off.
      pattern:
        =(metadata): {=(annotations): {=(container.apparmor.security.beta.kubernetes.io/*): runtime/default | localhost/*}}
- name: non-root-users
  rules:
  - name: non-root
    match: *pods
    validate:
      message: The pod, or each of its containers, must set runAsNonRoot.
      anyPattern:
      - spec:
          securityContext: {runAsNonRoot: "true"}
          containers: &inherit-non-root [{=(securityContext): {=(runAsNonRoot): "true"}}]
          =(initContainers): *inherit-non-root
          =(ephemeralContainers): *inherit-non-root
      - spec:
          containers: &non-root [{securityContext: {runAsNonRoot: "true"}}]
          =(initContainers): *non-root
          =(ephemeralContainers): *non-root
- name: seccomp-everywhere
  rules:
  - name: profile
    match: *pods
    validate:
      message: The pod, or each of its containers, must have a seccomp profile.
      anyPattern:
      - spec:
          securityContext: &profile {seccompProfile: {type: RuntimeDefault | Localhost}}
          containers: &inherit-profile [{=(securityContext): {=(seccompProfile): {=(type): RuntimeDefault | Localhost}}}]
          =(initContainers): *inherit-profile
          =(ephemeralContainers): *inherit-profile
      - spec:
          containers: &profiles [{securityContext: *profile}]
          =(initContainers): *profiles
          =(ephemeralContainers): *profiles
- name: known-volume-types
  rules:
  - name: types
    match: *pods
    preconditions: *not-deleted
    validate:
      message: This type of volume is not allowed.
      deny:
        conditions:
          all:
          - key: "{{ request.object.spec.volumes[].keys(@)[] || '' }}"
            operator: AnyNotIn
            value: ["", name, configMap, csi, downwardAPI, emptyDir, ephemeral, persistentVolumeClaim, projected, secret]
- name: baseline-standard
  rules:
  - name: baseline
    match: *pods
    validate: {podSecurity: {level: baseline, version: latest}}
- name: restricted-but-for-proxies
  rules:
  - name: restricted
    match: *pods
    validate:
      podSecurity:
        level: restricted
        version: latest
        exclude: [{controlName: Capabilities, images: ["registry.example/proxy*", "registry.example/gateway*"]}]
- name: restricted-but-for-seccomp
  rules:
  - name: restricted
    match: *pods
    validate:
      podSecurity:
        level: restricted
        version: v1.29
        exclude: [{controlName: Seccomp}, {controlName: Seccomp, images: ["*"]}]
- name: no-runtime-sockets
  rules:
  - name: containerd
    match: *pods
    validate:
      message: A pod may not mount containerd's socket.
      pattern: {spec: {=(volumes): [{=(hostPath): {path: "!/run/containerd/containerd.sock"}}]}}
  - name: cri-o
    match: *pods
    validate:
      message: A pod may not mount CRI-O's socket.
      pattern: {spec: {=(volumes): [{=(hostPath): {path: "!/run/crio/crio.sock"}}]}}
  - name: docker
    match: *pods
    validate:
      message: A pod may not mount Docker's socket.
      pattern: {spec: {=(volumes): [{=(hostPath): {path: "!/var/run/docker.sock"}}]}}
  - name: kubelet
    match: *pods
    validate:
      message: A pod may not mount the kubelet's folder.
      pattern: {spec: {=(volumes): [{=(hostPath): {path: "!/var/lib/kubelet*"}}]}}
- name: drop-all-capabilities
  rules:
  - name: all
    match: *pods
    preconditions: *not-deleted
    validate:
      message: Each container must drop all capabilities.
      foreach:
      - list: &containers request.object.spec.[containers, initContainers, ephemeralContainers][]
        deny:
          conditions:
            all: [{key: ALL, operator: AnyNotIn, value: "{{ element.securityContext.capabilities.drop[].to_upper(@) || `[]` }}"}]
- name: no-raw-sockets
  rules:
  - name: net-raw
    match: *pods
    preconditions: *not-deleted
    validate:
      message: Each container must drop NET_RAW.
      foreach:
      - list: *containers
        deny:
          conditions:
            all: [{key: [NET_RAW, ALL], operator: AllNotIn, value: "{{ element.securityContext.capabilities.drop || `[]` }}"}]
- name: few-added-capabilities
  rules:
  - name: added
    match: *pods
    preconditions: *not-deleted
    validate:
      message: Only NET_BIND_SERVICE may be added.
      foreach:
      - list: *containers
        deny:
          conditions:
            any: [{key: "{{ element.securityContext.capabilities.add || `[]` }}", operator: AnyNotIn, value: [NET_BIND_SERVICE]}]
- name: read-only-root
  rules:
  - name: root-file-system
    match: *pods
    validate:
      message: A container's root file system must be read-only.
      pattern: {spec: {containers: [{securityContext: {readOnlyRootFilesystem: true}}]}}
- name: known-runtime-classes
  rules:
  - name: class
    match: *pods
    preconditions: &created {all: [{key: "{{ request.operation || 'BACKGROUND' }}", operator: Equals, value: CREATE}]}
    validate:
      message: The runtime class must be gvisor or kata.
      pattern: {spec: {=(runtimeClassName): gvisor | kata}}
- name: no-debug-containers
  rules:
  - name: ephemeral
    match: *pods
    validate:
      message: A pod may not have ephemeral containers.
      pattern: {spec: {X(ephemeralContainers): "null"}}
- name: safe-sysctl-values
  rules:
  - name: values
    match: *pods
    validate:
      message: A sysctl's value may not hold another setting.
      pattern: {spec: {=(securityContext): {=(sysctls): [{=(value): "!*=* & !*+*"}]}}}
- name: non-root-groups
  rules:
  - name: primary
    match: *pods
    validate:
      message: The pod, or each of its containers, must run in a group other than root.
      anyPattern:
      - spec:
          securityContext: {runAsGroup: ">0"}
          containers: &inherit-group [{=(securityContext): {=(runAsGroup): ">0"}}]
          =(initContainers): *inherit-group
          =(ephemeralContainers): *inherit-group
      - spec:
          containers: &groups [{securityContext: {runAsGroup: ">0"}}]
          =(initContainers): *groups
          =(ephemeralContainers): *groups
  - name: supplemental
    match: *pods
    validate:
      message: Root may not be a supplemental group.
      pattern: {spec: {=(securityContext): {=(supplementalGroups): ">0"}}}
  - name: volumes
    match: *pods
    validate:
      message: Root may not own the volumes.
      pattern: {spec: {=(securityContext): {=(fsGroup): ">0"}}}
- name: assigned-ids
  rules:
  - name: user
    match: *pods
    validate:
      message: The user id must be from 10000 to 19999.
      pattern: {spec: {securityContext: {runAsUser: 10000-19999}}}
  - name: group
    match: *pods
    validate:
      message: The group id must be 20000.
      pattern: {spec: {securityContext: {runAsGroup: 20000}}}
  - name: volumes
    match: *pods
    validate:
      message: The volumes' group id must be 30000.
      pattern: {spec: {securityContext: {fsGroup: 30000}}}
- name: labelled-log-readers
  rules:
  - name: label
    match: *pods
    validate:
      message: A pod that mounts the node's logs needs the label reads-logs.
      pattern:
        metadata: {labels: {reads-logs: "true"}}
        (spec): {(volumes): [{(hostPath): {path: /var/log*}}]}
- name: off-the-control-plane
  rules:
  - name: control-plane
    match: *pods
    validate:
      message: A pod may not tolerate the control plane's taint.
      pattern: {spec: {=(tolerations): [{key: "!node-role.kubernetes.io/control-plane"}]}}
  - name: critical-add-ons
    match: *pods
    validate:
      message: A pod may not tolerate the taint for critical add-ons.
      pattern: {spec: {=(tolerations): [{key: "!CriticalAddonsOnly"}]}}
- name: no-node-affinity
  rules:
  - name: affinity
    match: *pods
    validate:
      message: A pod may not choose its node by affinity.
      pattern: {spec: {=(affinity): {X(nodeAffinity): "null"}}}
