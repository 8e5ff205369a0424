# The objects of a service mesh, and of tools for GitOps and certificates.
- name: strict-mutual-tls
  rules:
  - name: mode
    match: {any: [{resources: {kinds: [PeerAuthentication]}}]}
    validate: {message: Mutual TLS must be strict., pattern: {=(spec): {=(mtls): {=(mode): STRICT | UNSET}}}}
- name: destinations-keep-tls
  rules:
  - name: mode
    match: {any: [{resources: {kinds: [DestinationRule]}}]}
    validate: {message: TLS may not be disabled., pattern: {spec: {=(trafficPolicy): {=(tls): {mode: "!DISABLE"}}}}}
- name: no-wildcard-routes
  rules:
  - name: hosts
    match: {any: [{resources: {kinds: [VirtualService]}}]}
    validate:
      message: A route must name its hosts.
      foreach:
      - list: request.object.spec.hosts
        deny: {conditions: {any: [{key: "{{ contains(element, '*') }}", operator: Equals, value: true}]}}
- name: applications-have-a-project
  rules:
  - name: project
    match: {any: [{resources: {kinds: [Application]}}]}
    validate: {message: The project default may do anything., pattern: {spec: {project: "!default"}}}
- name: projects-name-their-sources
  rules:
  - name: sources
    match: {any: [{resources: {kinds: [AppProject]}}]}
    validate:
      message: A project's sources must be on git.example.
      foreach:
      - list: request.object.spec.sourceRepos
        deny: {conditions: {all: [{key: "{{ starts_with(element, 'https://git.example/') }}", operator: Equals, value: false}]}}
- name: certificates-from-our-issuers
  rules:
  - name: issuer
    match: {any: [{resources: {kinds: [Certificate]}}]}
    validate:
      message: A certificate must come from the platform's issuer, or the team's own.
      anyPattern:
      - {spec: {issuerRef: {kind: ClusterIssuer, name: platform}}}
      - {spec: {issuerRef: {kind: Issuer}}}
