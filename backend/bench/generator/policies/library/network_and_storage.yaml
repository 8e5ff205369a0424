# Services, Ingresses and volumes.
- name: no-external-ips
  rules:
  - name: addresses
    match: &services {any: [{resources: {kinds: [Service]}}]}
    validate: {message: A Service may not claim external addresses., pattern: {spec: {X(externalIPs): "null"}}}
- name: no-loopback-names
  rules:
  - name: external-name
    match: *services
    validate:
      message: A Service may not point at the node itself.
      pattern: {spec: {(type): ExternalName, externalName: "!localhost & !127.*"}}
- name: no-node-ports
  rules:
  - name: type
    match: *services
    validate: {message: Use an Ingress., pattern: {spec: {=(type): "!NodePort"}}}
- name: usual-service-ports
  rules:
  - name: ports
    match: *services
    validate: {message: A port must be 443 or from 8000 to 8999., pattern: {spec: {ports: [{port: 443 | 8000-8999}]}}}
- name: ingresses-name-hosts
  rules:
  - name: hosts
    match: &ingresses {any: [{resources: {kinds: [Ingress]}}]}
    validate:
      message: Each rule needs a host.
      deny: {conditions: {any: [{key: "{{ request.object.spec.rules[?!host] || `[]` | length(@) }}", operator: GreaterThan, value: 0}]}}
- name: ingresses-use-tls
  rules:
  - name: tls
    match: *ingresses
    validate:
      message: An Ingress needs TLS.
      deny: {conditions: {all: [{key: tls, operator: AnyNotIn, value: "{{ request.object.spec.keys(@) }}"}]}}
  - name: redirect
    match: *ingresses
    validate:
      message: Plain HTTP must be redirected.
      pattern: {metadata: {=(annotations): {=(nginx.ingress.kubernetes.io/ssl-redirect): "true"}}}
- name: known-ingress-classes
  rules:
  - name: class
    match: *ingresses
    validate: {message: The class must be public or internal., pattern: {spec: {ingressClassName: public | internal}}}
- name: no-proxy-snippets
  rules:
  - name: snippets
    match: *ingresses
    validate:
      message: An Ingress may not hold the proxy's configuration.
      pattern: {metadata: {=(annotations): {X(*-snippet): "?*"}}}
- name: no-system-paths
  rules:
  - name: paths
    match: *ingresses
    validate:
      message: A path may not name the proxy's own files.
      foreach:
      - list: request.object.spec.rules[].http.paths[]
        deny: {conditions: {any: [{key: "{{ element.path || '' }}", operator: AnyIn, value: [/etc*, /proc*, /var/run*]}]}}
- name: network-policies-select-pods
  rules:
  - name: selector
    match: {any: [{resources: {kinds: [NetworkPolicy]}}]}
    exclude: {any: [{resources: {names: [default-deny]}}]}
    validate:
      message: Only default-deny may select every pod.
      deny: {conditions: {any: [{key: "{{ length(request.object.spec.podSelector || `{}`) }}", operator: Equals, value: 0}]}}
- name: host-volumes-under-data
  rules:
  - name: path
    match: {any: [{resources: {kinds: [PersistentVolume]}}]}
    validate: {message: A volume on a node must lie under /data., pattern: {spec: {=(hostPath): {path: /data/*}}}}
- name: encrypted-storage
  rules:
  - name: class
    match: &claims {any: [{resources: {kinds: [PersistentVolumeClaim]}}]}
    validate: {message: A claim needs an encrypted class., pattern: {spec: {storageClassName: encrypted-*}}}
- name: modest-claims
  rules:
  - name: size
    match: *claims
    validate: {message: A claim may be of 500Gi at most., pattern: {spec: {resources: {requests: {storage: <=500Gi}}}}}
