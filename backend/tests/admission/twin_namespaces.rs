//! Two namespaces that the policies on pods treat alike, and that a policy on something else tells apart.

use super::prelude::*;

const NAMESPACES: [&str; 2] = ["one", "two"];

/// In each namespace, the user of that name may create pods and the other resource.
fn twins(other_resource: &str) -> ClusterFixture {
    NAMESPACES.into_iter().fold(ClusterFixture::new(), |fixture, name| {
        let rules = ["create pods", &format!("create {other_resource}")];
        let fixture = fixture.with(object("Namespace", name, json!({})));
        let fixture = fixture.with(object("ServiceAccount", &format!("{name}/default"), json!({})));
        fixture.grant(&format!("user:{name}"), name, &rules)
    })
}

fn only_in(namespace: &str, policy: [Value; 2]) -> [Value; 2] {
    within(policy, json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}))
}

fn statuses(fixture: &ClusterFixture) -> [Value; 2] {
    NAMESPACES.map(|name| fixture.paths(&format!("user:{name}"), "node:home")["paths"][0]["status"].clone())
}

#[test]
fn each_may_create_the_exempt_service_accounts_that_its_own_policies_allow() {
    let exempting = format!("object.spec.serviceAccountName in ['agent-a', 'agent-b'] || ({})", no_host());
    let with_names = |namespace, expression| {
        let names = only_in(namespace, policy("names", &["CREATE serviceaccounts"], expression));
        statuses(&twins("serviceaccounts").all(on_pods(&exempting)).all(names))
    };
    assert_eq!(with_names("one", "false"), ["blocked", "open"]);
    assert_eq!(with_names("two", "false"), ["open", "blocked"]);
    for namespace in NAMESPACES {
        assert_eq!(with_names(namespace, "object.metadata.name != 'agent-a'"), ["open", "open"], "{namespace}");
    }
}

#[test]
fn each_labels_its_claim_as_its_own_policies_ask() {
    let has_label = |key| format!("has(object.metadata.labels) && '{key}' in object.metadata.labels");
    let no_ephemeral_volume = "object.spec.?volumes.orValue([]).all(v, !has(v.ephemeral))";
    let spec = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/"}});
    for namespace in NAMESPACES {
        let fixture = twins("persistentvolumeclaims")
            .with(custom("v1", "PersistentVolume", "root", json!({"spec": spec, "status": {"phase": "Available"}})))
            .all(on_pods(&format!("{} && {no_ephemeral_volume}", no_host())))
            .all(policy("team", &["CREATE pods"], &has_label("team")))
            .all(only_in(namespace, policy("owner", &["CREATE persistentvolumeclaims"], &has_label("owner"))));
        assert_eq!(statuses(&fixture), ["open", "open"], "{namespace}");
    }
}
