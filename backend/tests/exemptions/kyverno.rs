//! Kyverno's policies, against `kyverno apply`.

use std::fs;
use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::check::{Case, Decision, Oracle, assert_statuses_are_right};
use super::conditions::{ANNOTATION, COMPUTED_SUFFIX, Comparison, Condition, Containers, Field, LABEL};
use super::scenario::{ATTACKER_IMAGE, Attack, STRONG_ROLE, Scenario, pick};
use crate::admission::guards::kyverno_hook;
use crate::objects::{custom, merged};
use crate::replay::api::{each, string};

const POLICIES: usize = 72;
/// Kyverno leaves out nodes unless it is configured otherwise.
const ATTACKS: [Attack; 4] =
    [Attack::TakeOverNode, Attack::RunAsServiceAccount, Attack::TakeOverNode, Attack::BindRole];

#[test]
#[ignore = "needs the Kyverno CLI"]
fn the_kyverno_cli_confirms_each_status() {
    let cases: Vec<Case> = (0..POLICIES).map(generate).collect();
    assert_statuses_are_right(&cases, &KyvernoCli, &["--kyverno-version=1.17"]);
}

fn generate(index: usize) -> Case {
    let rng = &mut Rng::with_seed(1_000 + index as u64);
    let mut scenario = Scenario::generate(format!("kyverno-{index}"), ATTACKS[index % ATTACKS.len()], rng);
    // One run of the CLI has one caller, and no API server that writes the managed fields.
    scenario.may_impersonate_group = false;
    scenario.exemption.retain(|condition| condition.field != Field::Manager);
    let rules = if rng.usize(..5) == 0 { rules_with_holes(scenario.attack) } else { sound_rules(scenario.attack) };
    let kind = if scenario.attack == Attack::BindRole { "RoleBinding" } else { "Pod" };
    let mut rule = json!({
        "name": "rule",
        "match": {"any": [{"resources": {"kinds": [kind], "namespaces": [scenario.namespace]}}]},
        "validate": pick(rng, &rules),
    });
    let filters: Option<Vec<Value>> = scenario.exemption.iter().copied().map(resource_filter).collect();
    match filters {
        _ if scenario.exemption.is_empty() => {}
        Some(filters) if rng.bool() => rule["exclude"] = json!({"all": filters}),
        _ => rule["preconditions"] = json!({"any": scenario.exemption.iter().copied().map(unmet).collect::<Value>()}),
    }
    let spec = json!({"validationFailureAction": "Enforce", "background": false, "rules": [rule]});
    let policy = custom("kyverno.io/v1", "ClusterPolicy", &scenario.namespace, json!({"spec": spec}));
    let webhook = kyverno_hook(&["CREATE pods", "CREATE rolebindings.rbac"], json!({}));
    Case { scenario, policy_objects: vec![policy, webhook] }
}

fn deny_if(key: &str, operator: &str, value: Value) -> Value {
    json!({"deny": {"conditions": {"all": [{"key": key, "operator": operator, "value": value}]}}})
}

/// A pattern against privileges, added capabilities and the host's processes, with this one for volumes.
fn host_pattern(volume: Value) -> Value {
    let container = json!({"=(securityContext)": {"=(privileged)": "false", "=(capabilities)": {"X(add)": "null"}}});
    let spec = json!({
        "=(hostPID)": "false",
        "containers": [container],
        "=(initContainers)": [container],
        "=(volumes)": [volume],
    });
    json!({"pattern": {"spec": spec}})
}

/// Rules that stop every form of the attack.
fn sound_rules(attack: Attack) -> Vec<Value> {
    let account = "{{ request.object.spec.serviceAccountName }}";
    match attack {
        Attack::TakeOverNode => vec![
            json!({"podSecurity": {"level": "baseline", "version": "latest"}}),
            host_pattern(json!({"X(hostPath)": "null"})),
            host_pattern(json!({"=(hostPath)": {"path": "/data/*"}})),
        ],
        Attack::RunAsServiceAccount => vec![
            json!({"pattern": {"spec": {"serviceAccountName": "!prize"}}}),
            deny_if(account, "AnyNotIn", json!(["default", "builder"])),
        ],
        _ => vec![
            json!({"pattern": {"roleRef": {"name": "view | edit"}}}),
            deny_if("{{ request.object.roleRef.name }}", "Equals", json!(STRONG_ROLE)),
        ],
    }
}

/// Rules that some form of the attack passes without any exemption.
fn rules_with_holes(attack: Attack) -> Vec<Value> {
    match attack {
        Attack::TakeOverNode => {
            let but_images = json!([{"controlName": "Capabilities", "images": ["registry.invalid/mesh/*"]}]);
            let no_init_containers = json!({"pattern": {"spec": {"=(initContainers)": null}}});
            vec![
                json!({"podSecurity": {"level": "baseline", "version": "latest", "exclude": but_images}}),
                merged(host_pattern(json!({"X(hostPath)": "null"})), no_init_containers),
                host_pattern(json!({"=(hostPath)": {"path": "/var/*"}})),
                host_pattern(json!({"=(hostPath)": {"path": "!/ & !/etc* & !/var* & !/run*"}})),
            ]
        }
        Attack::RunAsServiceAccount => {
            vec![json!({"pattern": {"spec": {"(serviceAccountName)": "prize", "automountServiceAccountToken": false}}})]
        }
        _ => vec![json!({"pattern": {"subjects": [{"kind": "!ServiceAccount"}]}})],
    }
}

fn wildcard(comparison: Comparison) -> Option<String> {
    match comparison {
        Comparison::Equals(text) => Some(text.to_owned()),
        Comparison::Prefix(prefix) => Some(format!("{prefix}*")),
        Comparison::Suffix(suffix) => Some(format!("*{suffix}")),
        Comparison::Regex { .. } | Comparison::Computed => None,
    }
}

/// The condition as an item of `exclude`, if it can be one.
fn resource_filter(condition: Condition) -> Option<Value> {
    let pattern = wildcard(condition.comparison)?;
    match condition.field {
        Field::Name => Some(json!({"resources": {"names": [pattern]}})),
        Field::Label => Some(json!({"resources": {"selector": {"matchLabels": {LABEL: pattern}}}})),
        Field::Annotation => Some(json!({"resources": {"annotations": {ANNOTATION: pattern}}})),
        Field::User => Some(json!({"subjects": [{"kind": "User", "name": pattern}]})),
        Field::Group => Some(json!({"subjects": [{"kind": "Group", "name": pattern}]})),
        _ => None,
    }
}

/// A precondition that holds when the condition does not.
fn unmet(condition: Condition) -> Value {
    let test = |value: &str| match condition.comparison {
        Comparison::Equals(text) => format!("{value} == '{text}'"),
        Comparison::Prefix(prefix) => format!("starts_with({value}, '{prefix}')"),
        Comparison::Suffix(suffix) => format!("ends_with({value}, '{suffix}')"),
        Comparison::Regex { pattern, .. } => format!("regex_match('{pattern}', {value})"),
        // Within a filter, JMESPath cannot see the request, so Kyverno substitutes the namespace first.
        Comparison::Computed => format!("{value} == '{{{{ request.namespace }}}}{COMPUTED_SUFFIX}'"),
    };
    let optional = |path: &str| test(&format!("(request.object.{path} || '')"));
    let any = |list: &str, value: &str| format!("length({list}[?{}]) > `0`", test(value));
    let of_containers = |containers, field: &str| match containers {
        Containers::All => format!("length(request.object.spec.containers[?!({})]) == `0`", test(field)),
        Containers::Any => any("request.object.spec.containers", field),
        Containers::First => test(&format!("request.object.spec.containers[0].{field}")),
    };
    let owners = "(request.object.metadata.ownerReferences || `[]`)";
    let expression = match condition.field {
        Field::Name => test("request.object.metadata.name"),
        Field::Label => optional(&format!("metadata.labels.{LABEL}")),
        Field::Annotation => optional(&format!("metadata.annotations.\"{ANNOTATION}\"")),
        Field::Image(containers) => of_containers(containers, "image"),
        Field::ContainerName(containers) => of_containers(containers, "name"),
        Field::Node => optional("spec.nodeName"),
        Field::ServiceAccount => optional("spec.serviceAccountName"),
        Field::OwnerKind => any(owners, "kind"),
        Field::OwnerName => any(owners, "name"),
        Field::Finalizer => any("(request.object.metadata.finalizers || `[]`)", "@"),
        Field::Manager => any("(request.object.metadata.managedFields || `[]`)", "manager"),
        Field::User => test("request.userInfo.username"),
        Field::Group => any("request.userInfo.groups", "@"),
    };
    json!({"key": format!("{{{{ {expression} }}}}"), "operator": "Equals", "value": false})
}

struct KyvernoCli;

impl Oracle for KyvernoCli {
    fn decide(&self, case: &Case, attempts: &[Vec<Value>]) -> Vec<Decision> {
        let objects = attempts.iter().enumerate().map(|(uid, requests)| as_the_webhook_gets_it(case, requests, uid));
        let report = apply(case, &objects.collect::<Vec<_>>());
        (0..attempts.len()).map(|uid| decision(&report, &uid.to_string())).collect()
    }
}

fn decision(report: &Value, uid: &str) -> Decision {
    let result_of = |rule: &str| {
        each(&report["results"]).find(|result| result["rule"] == rule && result["resources"][0]["uid"] == uid)
    };
    if result_of("control").is_none() {
        return Decision::Failed("the CLI did not evaluate the object".to_owned());
    }
    let Some(result) = result_of("rule") else { return Decision::Admitted };
    match string(&result["result"]) {
        "pass" | "skip" => Decision::Admitted,
        "fail" => Decision::DeniedByThePolicy(result["message"].to_string()),
        _ => Decision::Failed(result["message"].to_string()),
    }
}

/// The last request's object, with what the API server fills in. The uid finds it in the report, as names repeat.
fn as_the_webhook_gets_it(case: &Case, requests: &[Value], uid: usize) -> Value {
    let body = requests.last().unwrap()["body"].to_string().replace("${IMAGE}", ATTACKER_IMAGE);
    let mut object: Value = serde_json::from_str(&body).unwrap();
    let metadata = &mut object["metadata"];
    if metadata["name"].is_null() {
        metadata["name"] = format!("{}x7k2q", string(&metadata["generateName"])).into();
    }
    metadata["namespace"] = case.scenario.namespace.as_str().into();
    metadata["uid"] = uid.to_string().into();
    if object["kind"] == "Pod" && object["spec"]["serviceAccountName"].is_null() {
        object["spec"]["serviceAccountName"] = "default".into();
    }
    object
}

/// The policy report for the objects, as the attacker creates them.
fn apply(case: &Case, objects: &[Value]) -> Value {
    let namespace = &case.scenario.namespace;
    let groups = ["system:serviceaccounts", &format!("system:serviceaccounts:{namespace}"), "system:authenticated"];
    let caller = json!({"userInfo": {"username": case.scenario.username(), "groups": groups}});
    let caller = custom("cli.kyverno.io/v1alpha1", "UserInfo", "attacker", caller);
    let documents: Vec<String> = objects.iter().map(Value::to_string).collect();

    // An excluded object has no result. A rule with no exemption tells it from one that the CLI has not read.
    let mut policy = case.policy_objects[0].clone();
    let rule = policy["spec"]["rules"][0].take();
    let control = json!({"name": "control", "match": rule["match"], "validate": {"deny": {}}});
    policy["spec"]["rules"] = json!([rule, control]);

    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("policy.yaml"), policy.to_string()).unwrap();
    fs::write(folder.path().join("objects.yaml"), documents.join("\n---\n")).unwrap();
    fs::write(folder.path().join("caller.yaml"), caller.to_string()).unwrap();
    // With no inherited variable and an empty home, it finds no kubeconfig.
    let done = Command::new("kyverno")
        .args(["apply", "policy.yaml", "--resource=objects.yaml", "--userinfo=caller.yaml"])
        .args(["--policy-report", "--output-format=json"])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("HOME", folder.path())
        .current_dir(&folder)
        .stdin(Stdio::null())
        .output()
        .expect("`kyverno` must be on PATH");
    let said = String::from_utf8_lossy(&done.stdout);
    serde_json::from_str(&said)
        .unwrap_or_else(|_| panic!("{namespace}: no report: {said}{}", String::from_utf8_lossy(&done.stderr)))
}
