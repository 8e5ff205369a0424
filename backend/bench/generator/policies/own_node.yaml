# Holds one node agent to the node that its token names, where it may change neither labels nor taints.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: node-health-keeps-to-its-node}
  spec:
    matchConstraints:
      resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [nodes, nodes/status]}]
    matchConditions:
    - name: node-health
      expression: request.userInfo.username == 'system:serviceaccount:edge:node-health'
    variables:
    - name: ownNodes
      expression: request.userInfo.?extra['authentication.kubernetes.io/node-name'].orValue([])
    validations:
    - expression: oldObject.metadata.name in variables.ownNodes
    - expression: request.operation != 'DELETE'
    - expression: object == null || object.spec.?taints == oldObject.spec.?taints
    - expression: object == null || object.metadata.?labels == oldObject.metadata.?labels
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: node-health-keeps-to-its-node}
  spec: {policyName: node-health-keeps-to-its-node, validationActions: [Deny]}
