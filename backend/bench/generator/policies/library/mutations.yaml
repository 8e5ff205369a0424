# Defaults that the platform writes into objects.
- name: default-cost-centre
  rules:
  - name: label
    match: &new-pods {any: [{resources: {kinds: [Pod], operations: [CREATE]}}]}
    mutate: {patchStrategicMerge: {metadata: {labels: {+(cost-centre): shared}}}}
- name: no-service-links
  rules:
  - name: links
    match: *new-pods
    mutate: {patchStrategicMerge: {spec: {+(enableServiceLinks): false}}}
- name: always-pull
  rules:
  - name: pull-policy
    match: *new-pods
    mutate:
      foreach:
      - list: request.object.spec.containers
        patchStrategicMerge: {spec: {containers: [{name: "{{ element.name }}", imagePullPolicy: Always}]}}
- name: short-dns-search
  rules:
  - name: ndots
    match: *new-pods
    preconditions: {all: [{key: "{{ request.object.spec.dnsPolicy || 'ClusterFirst' }}", operator: Equals, value: ClusterFirst}]}
    mutate:
      patchesJson6902: |-
        - {op: add, path: /spec/dnsConfig, value: {options: [{name: ndots, value: "2"}]}}
- name: internal-load-balancers
  rules:
  - name: annotation
    match: {any: [{resources: {kinds: [Service]}}]}
    preconditions: {all: [{key: "{{ request.object.spec.type || '' }}", operator: Equals, value: LoadBalancer}]}
    mutate: {patchStrategicMerge: {metadata: {annotations: {+(platform.example/scheme): internal}}}}
- name: warn-below-restricted
  rules:
  - name: label
    match: {any: [{resources: {kinds: [Namespace]}}]}
    mutate: {patchStrategicMerge: {metadata: {labels: {+(pod-security.kubernetes.io/warn): restricted}}}}
