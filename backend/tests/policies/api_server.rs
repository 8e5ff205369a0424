//! Compares the verdicts of `admit` with those of the API server's dry runs.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::{admit, expressions, pod, policy, policy_binding, with_labels};
use crate::objects::{binding, container, enforcing, labelled, merged, object, role};
use crate::program::items;
use crate::replay::api::{Answer, string};
use crate::replay::cluster::Cluster;

const CALLERS: [&str; 3] = ["user:alice", "user:bob", "sa:team/builder"];
const REQUESTS_PER_CALLER: usize = 150;

/// Makes the objects, and waits until the API server enforces the last policy, and so all of them.
fn install(cluster: &Cluster, objects: &[Value]) {
    let selector = json!({"matchResources": {"objectSelector": {"matchLabels": {"app": "last"}}}});
    for object in objects.iter().chain(&[policy("last", "false", json!({})), policy_binding("last", selector)]) {
        let plural = match string(&object["kind"]) {
            "ValidatingAdmissionPolicy" => "validatingadmissionpolicies",
            "ValidatingAdmissionPolicyBinding" => "validatingadmissionpolicybindings",
            _ => {
                cluster.put(object);
                continue;
            }
        };
        let answer = cluster.admin().post(&format!("/apis/admissionregistration.k8s.io/v1/{plural}"), object);
        assert!(answer.is_success(), "{answer}");
    }
    cluster.wait("the policies to be enforced", || {
        let answer = dry_run(cluster, "user:alice", &pod("team/last", json!({})));
        if answer.says("'last'") { Ok(()) } else { Err(answer.to_string()) }
    });
}

fn dry_run(cluster: &Cluster, caller: &str, pod: &Value) -> Answer {
    let persona = match caller.split_once(':').unwrap() {
        ("sa", account) => {
            json!({"user": format!("system:serviceaccount:{}", account.replace('/', ":")), "groups": []})
        }
        (_, user) => json!({"user": user, "groups": []}),
    };
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", string(&pod["metadata"]["namespace"]));
    cluster.admin().impersonating(&persona).post(&path, pod)
}

#[test]
#[ignore = "needs a control plane"]
fn the_api_server_gives_the_expressions_the_same_results() {
    let cluster = Cluster::start(true);
    install(&cluster, &expressions::cluster());
    let wrong = expressions::cases().filter_map(|(name, expression, holds)| {
        let answer = dry_run(&cluster, expressions::CALLER, &expressions::sample(&name));
        let is_right = if holds { answer.is_success() } else { answer.says("resulted in error") };
        (!is_right).then(|| format!("{expression}\n  {answer}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}

/// Each policy's name and expression, and what it and its binding have besides.
fn policies() -> Vec<(&'static str, &'static str, Value, Value)> {
    let (none, ignore) = (|| json!({}), || json!({"failurePolicy": "Ignore"}));
    let from_config_map = || json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}});
    let reference = |change, action| json!({"paramRef": merged(json!({"parameterNotFoundAction": action}), change)});
    let condition = |expression: &str| json!({"matchConditions": [{"name": "only", "expression": expression}]});
    let variables = json!({"variables": [
        {"name": "broken", "expression": "object.nothing"},
        {"name": "tags", "expression": r"object.spec.containers.map(c, c.image.find('[\\d.]+$'))"},
    ]});
    let limited = "object.spec.containers.all(c, quantity(c.resources.limits.memory).isLessThan(quantity('1Gi')))";
    let capped = "object.spec.containers.all(c, !quantity(c.resources.?limits.memory.orValue('0')).isGreaterThan(quantity(params.data.memory)))";
    let registry = "params.data.registries.split(',').exists(r, object.spec.containers[0].image.startsWith(r))";
    let in_test = json!({"matchResources": {"namespaceSelector": {"matchLabels": {"stage": "test"}}}});
    let but_one = json!({"matchResources": {"excludeResourceRules": [
        {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["pods"], "resourceNames": ["web"]},
    ]}});
    vec![
        ("limits", limited, none(), none()),
        ("limits-lenient", limited, ignore(), none()),
        ("limits-audited", limited, none(), json!({"validationActions": ["Audit", "Warn"]})),
        ("own-cap", capped, from_config_map(), reference(json!({"name": "cap"}), "Deny")),
        ("own-cap-optional", capped, from_config_map(), reference(json!({"name": "cap"}), "Allow")),
        ("own-cap-lenient", capped, merged(from_config_map(), ignore()), reference(json!({"name": "cap"}), "Deny")),
        (
            "own-cap-audited",
            capped,
            from_config_map(),
            merged(reference(json!({"name": "cap"}), "Deny"), json!({"validationActions": ["Audit"]})),
        ),
        (
            "registries",
            registry,
            from_config_map(),
            reference(json!({"namespace": "vault", "selector": {"matchLabels": {"lists": "registries"}}}), "Deny"),
        ),
        ("no-reference", "params == null && !has(object.spec.hostPID)", from_config_map(), none()),
        ("versions", "variables.tags.all(t, isSemver(t) && semver(t).major() >= 2)", variables, none()),
        (
            "capabilities",
            "object.spec.containers.all(c, sets.contains(['NET_BIND_SERVICE'], c.securityContext.capabilities.?add.orValue([])))",
            none(),
            in_test,
        ),
        (
            "addresses",
            "object.metadata.annotations.all(k, v, !isIP(v) || cidr('10.0.0.0/8').containsIP(v))",
            ignore(),
            none(),
        ),
        (
            "links",
            "object.metadata.?annotations.target.optMap(t, isURL(t) && url(t).getScheme() == 'https').orValue(true)",
            none(),
            none(),
        ),
        (
            "names",
            "object.metadata.name.size() > 3 && !format.dns1035Label().validate(object.metadata.name).hasValue()",
            none(),
            but_one,
        ),
        (
            "people",
            "!has(object.spec.hostPID)",
            condition("!('system:serviceaccounts' in request.userInfo.groups)"),
            none(),
        ),
        ("erring-condition", "true", condition("object.metadata.annotations.target != ''"), none()),
        (
            "erring-condition-lenient",
            "false",
            merged(condition("object.metadata.annotations.target != ''"), ignore()),
            none(),
        ),
        ("blind-condition", "!has(object.spec.hostPID)", condition("namespaceObject == null"), none()),
        ("stages", "namespaceObject.metadata.labels.stage == 'test'", none(), none()),
        (
            "readers",
            "authorizer.group('').resource('secrets').namespace(request.namespace).check('list').allowed()",
            none(),
            none(),
        ),
    ]
}

/// A policy takes only the pods that have its name as a label.
fn cluster() -> Vec<Value> {
    let registries = |name, list| {
        with_labels(object("ConfigMap", name, json!({"data": {"registries": list}})), json!({"lists": "registries"}))
    };
    let mut objects = vec![
        labelled("Namespace", "team", json!({"stage": "test"})),
        with_labels(enforcing("vault", "baseline"), json!({"stage": "test"})),
        enforcing("default", "restricted"),
        object("ConfigMap", "team/cap", json!({"data": {"memory": "512Mi"}})),
        object("ConfigMap", "vault/cap", json!({"data": {"memory": "2G"}})),
        registries("vault/wide", "one.invalid/,two.invalid/"),
        registries("vault/narrow", "two.invalid/"),
        role("maker", &["create pods"]),
        binding("maker", "maker", "group:system:authenticated"),
        role("reader", &["list secrets"]),
        binding("reader", "reader", "user:bob"),
        binding("team/reader", "reader", "group:system:serviceaccounts:team"),
    ];
    for (name, expression, own, bound) in policies() {
        let selector = json!({"matchConstraints": {"objectSelector": {"matchLabels": {name: "yes"}}}});
        objects.extend([policy(name, expression, merged(own, selector)), policy_binding(name, bound)]);
    }
    objects
}

fn pods() -> impl Strategy<Value = Value> {
    let memory = |amount: &str| json!({"resources": {"limits": {"memory": amount}}});
    let adding = |capability: &str| json!({"securityContext": {"capabilities": {"add": [capability]}}});
    let privileged = json!({"securityContext": {"privileged": true, "allowPrivilegeEscalation": true}});
    let host_path = json!({"volumes": [{"name": "host", "hostPath": {"path": "/"}}]});
    let plain = |count: usize, others: Vec<Value>| select([vec![json!({}); count], others].concat());
    let containers = (
        select(vec!["one.invalid/app:1.9.0", "two.invalid/app:2.10.1", "two.invalid/app:3.0.0", "else.invalid/app"]),
        plain(1, vec![memory("256Mi"), memory("1G"), memory("1Gi"), memory("3Gi")]),
        plain(6, vec![adding("NET_BIND_SERVICE"), adding("CHOWN"), adding("SYS_ADMIN"), privileged]),
    );
    let containers = containers
        .prop_map(|(image, limits, context)| container(merged(merged(limits, context), json!({"image": image}))));
    let parts = (
        select(vec!["team", "team", "vault", "default"]),
        select(vec!["web", "api", "1st-worker", "worker"]),
        prop::collection::vec(containers, 1..3),
        plain(4, vec![json!({"hostPID": true}), json!({"hostPID": true}), json!({"securityContext": null}), host_path]),
        select(vec![
            None,
            Some("10.1.2.3"),
            Some("192.0.2.1"),
            Some("https://one.invalid/x"),
            Some("http://one.invalid"),
        ]),
        prop::collection::vec(select(policies().into_iter().map(|(name, ..)| name).collect::<Vec<_>>()), 1..4),
    );
    parts.prop_map(|(namespace, name, mut containers, spec, target, checks)| {
        containers.iter_mut().enumerate().for_each(|(index, container)| container["name"] = format!("c{index}").into());
        let pod = pod(&format!("{namespace}/{name}"), json!({"containers": containers}));
        let pod = merged(
            pod,
            json!({"spec": spec, "metadata": {"annotations": target.map(|target| json!({"target": target}))}}),
        );
        with_labels(pod, checks.into_iter().map(|check| (check, "yes")).collect())
    })
}

#[test]
#[ignore = "needs a control plane"]
fn verdicts_on_generated_requests_are_the_api_servers() {
    let (live, objects) = (Cluster::start(true), cluster());
    install(&live, &objects);
    let (mut runner, strategy) = (TestRunner::deterministic(), pods());
    let (mut disagreements, mut refusers, mut admitted) = (Vec::new(), BTreeSet::new(), 0);
    for caller in CALLERS {
        let pods: Vec<Value> =
            (0..REQUESTS_PER_CALLER).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
        for (pod, ours) in pods.iter().zip(admit(&objects, &pods, &["--as", caller])) {
            let theirs = dry_run(&live, caller, pod);
            // The API server names one of the guards that refuse.
            let mut refusals =
                items(&ours["results"]).iter().filter(|said| said["enforced"] == true && said["result"] == "fail");
            let named = refusals.find_map(|said| match string(&said["engine"]) {
                "pod-security" => theirs.says("violates PodSecurity").then_some("Pod Security"),
                _ => Some(string(&said["policy"])).filter(|name| theirs.says(&format!("Policy '{name}'"))),
            });
            refusers.extend(named.map(str::to_owned));
            admitted += usize::from(theirs.is_success());
            let agrees = if theirs.is_success() { ours["verdict"] == "allowed" } else { named.is_some() };
            if !agrees {
                disagreements.push(format!("{caller} sends {pod}\n  {theirs}\n  {ours}"));
            }
        }
    }
    assert_eq!(disagreements.join("\n"), "");
    assert!(admitted >= 80, "only {admitted} requests were admitted");
    // Pod Security, and every policy but the one that only audits.
    assert_eq!(refusers.len(), policies().len(), "{refusers:?}");
}
