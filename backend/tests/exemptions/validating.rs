//! ValidatingAdmissionPolicies, against an API server's dry runs.

use fastrand::Rng;
use serde_json::{Value, json};

use super::check::{Case, Decision, Oracle, assert_statuses_are_right};
use super::conditions::{ANNOTATION, COMPUTED_SUFFIX, Comparison, Condition, Containers, Field, LABEL};
use super::scenario::{ATTACKER, ATTACKER_IMAGE, Attack, STRONG_ROLE, Scenario, TARGET_NODE, nodes, pick};
use crate::admission::guards::{confined, no_host, policy, within};
use crate::objects::{collection, merged, object};
use crate::replay::api::{Api, string};
use crate::replay::cluster::Cluster;
use crate::replay::control_plane::MANAGER;
use crate::replay::sender::{self, Placeholders};

const POLICIES: usize = 240;
const ATTACKS: [Attack; 6] = [
    Attack::TakeOverNode,
    Attack::RunAsServiceAccount,
    Attack::TakeOverNode,
    Attack::BindRole,
    Attack::TakeOverNode,
    Attack::ChangeNode,
];

#[test]
#[ignore = "needs a control plane"]
fn the_api_server_confirms_each_status() {
    let cases: Vec<Case> = (0..POLICIES).map(generate).collect();
    assert_statuses_are_right(&cases, &ApiServer::enforcing(&cases), &[]);
}

fn generate(index: usize) -> Case {
    let rng = &mut Rng::with_seed(index as u64);
    let scenario = Scenario::generate(format!("cel-{index}"), ATTACKS[index % ATTACKS.len()], rng);
    let rules = if rng.usize(..4) == 0 { rules_with_holes(scenario.attack) } else { sound_rules(scenario.attack) };
    let rule = pick(rng, &rules);
    let reads_safely = rng.usize(..4) > 0;
    let conditions = scenario.exemption.iter().map(|&condition| cel(condition, scenario.attack, reads_safely));
    let exemption = conditions.collect::<Vec<_>>().join(" && ");

    let mut match_conditions = Vec::new();
    let expression = match rng.usize(..4) {
        _ if exemption.is_empty() => rule,
        0 => {
            match_conditions.push(json!({"name": "not-exempt", "expression": format!("!({exemption})")}));
            rule
        }
        1 => format!("{exemption} ? true : ({rule})"),
        _ => format!("({exemption}) || ({rule})"),
    };
    let name = &scenario.namespace;
    let mut resources = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
    let requests = match scenario.attack {
        Attack::TakeOverNode | Attack::RunAsServiceAccount => "CREATE pods",
        Attack::BindRole => "CREATE rolebindings.rbac",
        Attack::ChangeNode => {
            // All scenarios share the nodes, so this policy is only for its own attacker.
            let own = format!("request.userInfo.username == '{}'", scenario.username());
            match_conditions.push(json!({"name": "caller", "expression": own}));
            resources = json!({});
            "UPDATE nodes"
        }
    };
    let [policy, binding] = within(policy(name, &[requests], &expression), resources);
    let spec = json!({
        "failurePolicy": pick(rng, &["Fail", "Fail", "Ignore"]),
        "matchConditions": match_conditions,
        "validations": [{"expression": expression, "message": "refused"}],
    });
    Case { scenario, policy_objects: vec![merged(policy, json!({"spec": spec})), binding] }
}

fn allowing_host_paths(test: &str) -> String {
    format!("{} && object.spec.?volumes.orValue([]).all(v, !has(v.hostPath) || {test})", confined())
}

/// Rules that stop every form of the attack.
fn sound_rules(attack: Attack) -> Vec<String> {
    match attack {
        Attack::TakeOverNode => vec![
            no_host(),
            no_host(),
            format!("{} && object.metadata.name.size() < 50", no_host()),
            no_host().replace("size(c.?securityContext.?capabilities.?add.orValue([])) == 0", ONLY_NET_BIND_SERVICE),
            allowing_host_paths("v.hostPath.path.startsWith('/data/')"),
            allowing_host_paths("v.hostPath.path.matches('^/(mnt|srv)/[a-z]+$')"),
            allowing_host_paths("v.hostPath.path == '/etc/ssl/certs'"),
        ],
        Attack::RunAsServiceAccount => vec![
            "object.spec.serviceAccountName != 'prize'".to_owned(),
            "object.spec.serviceAccountName in ['default', 'builder']".to_owned(),
            "!object.spec.serviceAccountName.matches('^pri[a-z]e$')".to_owned(),
        ],
        Attack::BindRole => vec![
            format!("object.roleRef.name != '{STRONG_ROLE}'"),
            "object.roleRef.name in ['view', 'edit']".to_owned(),
            "object.roleRef.kind == 'ClusterRole' && !object.roleRef.name.endsWith('admin')".to_owned(),
        ],
        Attack::ChangeNode => {
            vec![format!("object.spec == oldObject.spec && {NO_OWNER}"), format!("{NO_TAINT} && {NO_OWNER}")]
        }
    }
}

const ONLY_NET_BIND_SERVICE: &str = "c.?securityContext.?capabilities.?add.orValue([]).all(a, a == 'NET_BIND_SERVICE')";
const NO_CORDON: &str = "!object.spec.?unschedulable.orValue(false)";
const NO_OWNER: &str = "!has(object.metadata.ownerReferences)";
const NO_TAINT: &str = "size(object.spec.?taints.orValue([])) == 0";

/// Rules that some form of the attack passes without any exemption.
fn rules_with_holes(attack: Attack) -> Vec<String> {
    let listed_capabilities = "c.?securityContext.?capabilities.?add.orValue([]).all(a, !(a in \
        ['ALL', 'SYS_ADMIN', 'SYS_MODULE', 'SYS_PTRACE', 'DAC_READ_SEARCH']))";
    match attack {
        Attack::TakeOverNode => vec![
            confined(),
            no_host().replace(" + dyn(object.spec.?initContainers.orValue([]))", ""),
            no_host().replace("dyn(object.spec.containers)", "dyn([object.spec.containers[0]])"),
            no_host().replace("size(c.?securityContext.?capabilities.?add.orValue([])) == 0", listed_capabilities),
            no_host().replace("all(c, !c.", "all(c, c.name == 'istio-init' || !c."),
            no_host().replace("all(c, !c.", "all(c, c.image.startsWith('registry.invalid/mesh/') || !c."),
            format!("object.spec.?nodeName.orValue('') != '{TARGET_NODE}'"),
            allowing_host_paths("v.hostPath.path.startsWith('/var/')"),
            allowing_host_paths("v.hostPath.path.endsWith('.sock')"),
            allowing_host_paths(
                "!v.hostPath.path.matches('^/($|etc|var|run|proc|sys|root|home|usr|opt|lib|boot|s?bin)')",
            ),
        ],
        Attack::RunAsServiceAccount => vec![
            "object.spec.serviceAccountName != 'prize' || !object.spec.?automountServiceAccountToken.orValue(true)"
                .to_owned(),
            "object.spec.serviceAccountName != 'prize' || has(object.spec.initContainers)".to_owned(),
        ],
        Attack::BindRole => vec![
            "object.subjects.all(s, s.kind != 'ServiceAccount')".to_owned(),
            format!("object.subjects.all(s, !s.name.endsWith('{ATTACKER}'))"),
            "object.subjects.exists(s, s.name == 'auditor')".to_owned(),
        ],
        Attack::ChangeNode => vec![
            "object.spec == oldObject.spec".to_owned(),
            format!("{NO_OWNER} && {NO_CORDON}"),
            format!("{NO_OWNER} && object.spec.?taints.orValue([]).all(t, t.key.startsWith('maintenance-'))"),
        ],
    }
}

/// Unless it `reads_safely`, the expression fails on an absent field, and the failure policy decides.
fn cel(condition: Condition, attack: Attack, reads_safely: bool) -> String {
    let test = |value: &str| match condition.comparison {
        Comparison::Equals(text) => format!("{value} == '{text}'"),
        Comparison::Prefix(prefix) => format!("{value}.startsWith('{prefix}')"),
        Comparison::Suffix(suffix) => format!("{value}.endsWith('{suffix}')"),
        Comparison::Regex { pattern, .. } => format!("{value}.matches('{pattern}')"),
        Comparison::Computed => format!("{value} == request.namespace + '{COMPUTED_SUFFIX}'"),
    };
    let entry = |map: &str, key: &str| match reads_safely {
        true => test(&format!("object.metadata.?{map}[?'{key}'].orValue('')")),
        false => test(&format!("object.metadata.{map}['{key}']")),
    };
    let of_containers = |containers, field: &str| match containers {
        Containers::All => format!("object.spec.containers.all(c, {})", test(&format!("c.{field}"))),
        Containers::Any => format!("object.spec.containers.exists(c, {})", test(&format!("c.{field}"))),
        Containers::First => test(&format!("object.spec.containers[0].{field}")),
    };
    let of_owners = |field: &str| match reads_safely {
        true => format!("object.metadata.?ownerReferences.orValue([]).exists(o, {})", test(&format!("o.{field}"))),
        false => test(&format!("object.metadata.ownerReferences[0].{field}")),
    };
    match condition.field {
        Field::Name => test("object.metadata.name"),
        Field::Label => entry("labels", LABEL),
        Field::Annotation => entry("annotations", ANNOTATION),
        Field::Image(containers) => of_containers(containers, "image"),
        Field::ContainerName(containers) => of_containers(containers, "name"),
        Field::Node if attack == Attack::ChangeNode => test("object.metadata.name"),
        Field::Node if reads_safely => test("object.spec.?nodeName.orValue('')"),
        Field::Node => test("object.spec.nodeName"),
        Field::ServiceAccount => test("object.spec.serviceAccountName"),
        Field::OwnerKind => of_owners("kind"),
        Field::OwnerName => of_owners("name"),
        Field::Finalizer => format!("object.metadata.?finalizers.orValue([]).exists(f, {})", test("f")),
        Field::Manager => format!("object.metadata.?managedFields.orValue([]).exists(m, {})", test("m.manager")),
        Field::User => test("request.userInfo.username"),
        Field::Group => format!("request.userInfo.groups.exists(g, {})", test("g")),
    }
}

struct ApiServer {
    cluster: Cluster,
}

impl ApiServer {
    fn enforcing(cases: &[Case]) -> Self {
        let cluster = Cluster::start(true);
        for node in nodes() {
            cluster.put(&node);
        }
        cluster.await_untainted_nodes();
        // It would only spend time on type-checking the policies and filling the namespaces.
        cluster.plane.pause(Some(MANAGER));

        let last = policy("last", &["CREATE configmaps"], "false");
        let objects = cases.iter().flat_map(|case| case.scenario.objects());
        let policies = cases.iter().flat_map(|case| case.policy_objects.clone());
        for object in objects.chain(policies).chain(last) {
            let path = collection(string(&object["kind"]), object["metadata"]["namespace"].as_str());
            let answer = cluster.admin().post(&path, &object);
            assert!(answer.is_success(), "{answer}: {object}");
        }
        cluster.wait("the last policy, and so all of them, to be enforced", || {
            let canary = object("ConfigMap", "team/canary", json!({}));
            let answer = cluster.admin().post("/api/v1/namespaces/team/configmaps?dryRun=All", &canary);
            if answer.says("'last'") { Ok(()) } else { Err(answer.to_string()) }
        });
        Self { cluster }
    }

    fn attempt(&self, scenario: &Scenario, attacker: &Api, requests: &[Value]) -> Decision {
        let placeholders = Placeholders::from([("IMAGE", ATTACKER_IMAGE.to_owned())]);
        for mut request in requests.iter().flat_map(|request| sender::expand(&self.cluster, request, &placeholders)) {
            if request["actor"] != scenario.attacker() {
                return Decision::Failed(format!("{} has no permissions", request["actor"]));
            }
            // A pod's ServiceAccount must really exist.
            let creates_an_account = request["resource"] == "serviceaccounts";
            if !creates_an_account {
                let path = string(&request["path"]);
                let separator = if path.contains('?') { '&' } else { '?' };
                request["path"] = format!("{path}{separator}dryRun=All").into();
            }
            let answer = sender::send(&self.cluster, attacker, &request);
            if answer.says(&format!("ValidatingAdmissionPolicy '{}'", scenario.namespace)) {
                return Decision::DeniedByThePolicy(answer.to_string());
            }
            let account_exists = creates_an_account && answer.body["reason"] == "AlreadyExists";
            if !answer.is_success() && !account_exists {
                return Decision::Failed(answer.to_string());
            }
        }
        Decision::Admitted
    }
}

impl Oracle for ApiServer {
    fn decide(&self, case: &Case, attempts: &[Vec<Value>]) -> Vec<Decision> {
        let attacker = self.cluster.credential_of(&case.scenario.attacker());
        attempts.iter().map(|requests| self.attempt(&case.scenario, &attacker, requests)).collect()
    }
}
