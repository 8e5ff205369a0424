use super::prelude::*;

pub static CHECK: Check = Check {
    id: "nodes_proxy",
    severity: Severity::High,
    title: "Can use the kubelet's API",
    explanation: "`nodes/proxy` runs commands in any pod of the node.",
    test: Test::Permissions(&[Part {
        name: "Proxy to nodes",
        any_of: &[RiskyPermission::new(NODES.sub("proxy").create(), BindingScope::ClusterWide)],
    }]),
};
