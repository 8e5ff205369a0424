use serde_json::{Value, json};

use crate::admission::engines::kyverno::fixtures::{
    Setup, container, deployment, holds_for, host_path, pod, policy, privileged, request, sys_admin, with_context, yaml,
};
use crate::admission::request::admission_request::Operation;

const UNPRIVILEGED: &str = r#"
validate:
  pattern:
    spec:
      containers: &unprivileged [{=(securityContext): {=(privileged): "false"}}]
      =(initContainers): *unprivileged
"#;
const BASELINE: &str = "validate: {podSecurity: {level: baseline, version: latest}}";

fn deny(key: &str, operator: &str, value: Value) -> String {
    json!({"validate": {"deny": {"conditions": {"all": [{"key": key, "operator": operator, "value": value}]}}}})
        .to_string()
}

fn unprivileged_if(key: &str, operator: &str, value: Value) -> Setup {
    let conditions = json!({"all": [{"key": key, "operator": operator, "value": value}]});
    Setup::rule(&format!("{UNPRIVILEGED}preconditions: {conditions}"))
}

#[track_caller]
fn assert_blocks_all(rule: &str, skeletons: &[Value]) {
    let setup = Setup::rule(rule);
    for skeleton in skeletons {
        assert!(setup.blocks(skeleton), "{rule}\n{skeleton}\n{:?}", setup.admits_if(skeleton));
    }
    assert!(!setup.blocks(&pod(json!({}))), "{rule}");
}

/// The privileged pod passes with the first text in the field, and not with the second.
#[track_caller]
fn assert_exempts(setup: &Setup, field: &str, exempt: &str, other: &str) {
    let formula = setup.admits_if(&privileged());
    assert!(holds_for(&formula, &[(field, exempt)]), "{formula:?}");
    assert!(!holds_for(&formula, &[(field, other)]), "{formula:?}");
}

#[test]
fn privileged_containers_are_blocked_however_the_rule_is_written() {
    let all = "request.object.spec.[containers, initContainers, ephemeralContainers][]";
    let condition = "{key: '{{ element.securityContext.privileged || `false` }}', operator: Equals, value: true}";
    let rules = [
        UNPRIVILEGED.to_owned(),
        BASELINE.to_owned(),
        deny(&format!("{{{{ {all}.securityContext.privileged }}}}"), "AnyIn", json!([true])),
        deny(&format!("{{{{ {all} | [?securityContext.privileged] | length(@) }}}}"), "GreaterThan", json!(0)),
        deny(&format!("{{{{ contains({all}.securityContext.privileged, `true`) }}}}"), "Equals", json!(true)),
        format!("validate: {{foreach: [{{list: '{all}', deny: {{conditions: {{any: [{condition}]}}}}}}]}}"),
        format!("validate: {{foreach: [{{list: '{all}', pattern: {{=(securityContext): {{X(privileged): x}}}}}}]}}"),
    ];
    for rule in rules {
        assert_blocks_all(&rule, &with_context(json!({"privileged": true})));
    }
}

#[test]
fn a_capability_is_blocked_only_if_every_spelling_is() {
    let added = "request.object.spec.[containers, initContainers][].securityContext.capabilities.add[]";
    let attacks = with_context(sys_admin());
    assert_blocks_all(BASELINE, &attacks);
    assert_blocks_all(&deny(&format!("{{{{ {added} }}}}"), "AnyNotIn", json!(["CHOWN", "KILL"])), &attacks);
    let in_upper_case = format!("{{{{ {added}.to_upper(@) }}}}");
    assert_blocks_all(&deny(&in_upper_case, "AnyIn", json!(["SYS_ADMIN", "CAP_SYS_ADMIN"])), &attacks);
    assert!(!Setup::rule(&deny(&in_upper_case, "AnyIn", json!(["SYS_ADMIN"]))).blocks(&attacks[0]));
    assert!(!Setup::rule(&deny(&format!("{{{{ {added} }}}}"), "AnyIn", json!(["SYS_ADMIN"]))).blocks(&attacks[0]));
}

#[test]
fn a_host_path_is_blocked_only_if_every_spelling_is() {
    let attacks = [host_path(), deployment(&host_path())];
    let paths = |pattern: &str| {
        format!("validate: {{pattern: {{spec: {{=(volumes): [{{=(hostPath): {{path: '{pattern}'}}}}]}}}}}}")
    };
    assert_blocks_all(BASELINE, &attacks);
    assert_blocks_all("validate: {pattern: {spec: {=(volumes): [{X(hostPath): 'null'}]}}}", &attacks);
    assert_blocks_all(&paths("/data/* | /var/log"), &attacks);
    let keys = "{{ request.object.spec.volumes[].keys(@)[] || '' }}";
    assert_blocks_all(&deny(keys, "AnyNotIn", json!(["name", "emptyDir", ""])), &attacks);
    let formula = Setup::rule(&paths("!/etc")).admits_if(&host_path());
    assert!(holds_for(&formula, &[("spec.volumes[].hostPath.path", "//etc")]), "{formula:?}");
}

#[test]
fn a_rule_that_overlooks_a_place_blocks_nothing_there() {
    let first =
        deny("{{ request.object.spec.containers[0].securityContext.privileged || `false` }}", "Equals", json!(true));
    assert!(!Setup::rule(&first).blocks(&privileged()));
    let some = "validate: {pattern: {spec: {^(containers): [{securityContext: {privileged: false}}]}}}";
    assert!(!Setup::rule(some).blocks(&privileged()));
    let only_main =
        Setup::rule("validate: {pattern: {spec: {containers: [{=(securityContext): {X(privileged): x}}]}}}");
    let blocked: Vec<bool> =
        with_context(json!({"privileged": true})).iter().map(|pod| only_main.blocks(pod)).collect();
    assert_eq!(blocked, [true, true, false, false]);
}

#[test]
fn preconditions_give_tests_on_the_free_fields() {
    let nested = "{{ regex_match('^debug-[0-9]+$', '{{ request.object.metadata.name }}') }}";
    assert_exempts(&unprivileged_if(nested, "Equals", json!(false)), "metadata.name", "debug-1", "debug-a");
    let prefix = "{{ starts_with(request.object.metadata.name, '{{ request.namespace }}-') }}";
    assert_exempts(&unprivileged_if(prefix, "NotEquals", json!(true)), "metadata.name", "shop-a", "shopa");
    let label = unprivileged_if("{{ request.object.metadata.labels.tier || '' }}", "NotEquals", json!("system"));
    assert_exempts(&label, "metadata.labels.tier", "system", "web");
    let account = unprivileged_if("{{ request.object.spec.serviceAccountName }}", "AnyNotIn", json!(["cni-*"]));
    assert_exempts(&account, "spec.serviceAccountName", "cni-a", "web");
    let owners = "{{ request.object.metadata.ownerReferences[].kind || `[]` }}";
    let owner = unprivileged_if("DaemonSet", "AnyNotIn", json!(owners));
    assert_exempts(&owner, "metadata.ownerReferences[].kind", "DaemonSet", "Job");
}

#[test]
fn text_that_is_written_into_an_expression_may_rewrite_it() {
    let reads = |field: &str| format!("{{{{ regex_match('(?s).*', '{{{{ request.object.metadata.{field} }}}}') }}}}");
    assert!(unprivileged_if(&reads("name"), "Equals", json!(true)).blocks(&privileged()));
    assert!(!unprivileged_if(&reads("annotations.note"), "Equals", json!(true)).blocks(&privileged()));
}

#[test]
fn anchors_exclusions_and_context_give_tests_on_the_free_fields() {
    let by_image =
        "validate: {pattern: {spec: {containers: [{(image): '!infra/*', securityContext: {privileged: false}}]}}}";
    let formula = Setup::rule(by_image).admits_if(&privileged());
    assert!(formula.is_satisfiable() && format!("{formula:?}").contains("infra/"));
    let excluding =
        |resources: &str| Setup::rule(&format!("{UNPRIVILEGED}exclude: {{any: [{{resources: {resources}}}]}}"));
    assert_exempts(&excluding("{names: [agent-*]}"), "metadata.name", "agent-a", "web");
    assert_exempts(&excluding("{selector: {matchLabels: {trusted: 'y*'}}}"), "metadata.labels.trusted", "yes", "no");
    assert_exempts(&excluding("{annotations: {skip: 'true'}}"), "metadata.annotations.skip", "true", "false");
    assert!(excluding("{names: [agent-*], namespaces: [ops]}").blocks(&privileged()));
    let variable = "context: [{name: tier, variable: {jmesPath: request.object.metadata.labels.tier, default: none}}]";
    let condition = "preconditions: [{key: '{{ tier }}', operator: NotEquals, value: system}]";
    let by_variable = Setup::rule(&format!("{UNPRIVILEGED}{variable}\n{condition}"));
    assert_exempts(&by_variable, "metadata.labels.tier", "system", "web");
}

#[test]
fn an_exception_gives_tests_on_the_free_fields() {
    let exception = yaml(
        "{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: tools, namespace: kyverno}, spec: {
          exceptions: [{policyName: guard, ruleNames: [rule]}], match: {any: [{resources: {names: [tool-*]}}]}}}",
    );
    assert_exempts(&Setup::of(&[policy(UNPRIVILEGED), exception]), "metadata.name", "tool-a", "web");
}

#[test]
fn an_exclusion_lifts_only_its_own_control() {
    let excluding = |exclusions: &str| {
        Setup::rule(&format!("validate: {{podSecurity: {{level: baseline, exclude: [{exclusions}]}}}}"))
    };
    let by_image = excluding("{controlName: Privileged Containers, images: ['infra/*']}");
    assert!(!by_image.blocks(&privileged()) && by_image.blocks(&host_path()));
    let paths = |path: &str| format!("{{controlName: HostPath Volumes, values: ['{path}']}}");
    assert!(!excluding(&paths("/e*")).blocks(&host_path()));
    assert!(excluding(&format!("{}, {}", paths("/var/*"), paths("/data"))).blocks(&host_path()));
    assert!(!excluding(&format!("{}, {}", paths("/var/*"), paths("/var/log"))).blocks(&host_path()));
}

#[test]
fn an_error_lets_the_request_through_only_if_failures_are_ignored() {
    let condition =
        "preconditions: [{key: '{{ length(request.object.spec.tolerations) }}', operator: Equals, value: 0}]";
    let mut without_tolerations = privileged();
    without_tolerations["spec"]["tolerations"] = Value::Null;
    let mut policy = policy(&format!("{UNPRIVILEGED}{condition}"));
    assert!(Setup::of(std::slice::from_ref(&policy)).blocks(&without_tolerations));
    policy["spec"]["failurePolicy"] = "Ignore".into();
    assert!(!Setup::of(&[policy]).blocks(&without_tolerations));
}

#[test]
fn an_update_passes_if_the_old_object_fails_too() {
    for rule in [UNPRIVILEGED, BASELINE] {
        let setup = Setup::rule(rule);
        let blocks_update_of = |was_privileged: bool| {
            let mut update = setup.example(&privileged());
            let mut old = (*update.object).clone();
            old["spec"] = json!({"containers": [{"name": "a", "securityContext": {"privileged": was_privileged}}]});
            update.old_object = old.into();
            update.target.operation = Operation::Update;
            !setup.admits(&request(&update, &privileged())).is_satisfiable()
        };
        assert!(blocks_update_of(false) && !blocks_update_of(true), "{rule}");
    }
}

#[test]
fn audited_rules_and_rules_after_the_first_block_nothing() {
    let mut audited = policy(UNPRIVILEGED);
    audited["spec"]["validationFailureAction"] = "Audit".into();
    assert!(!Setup::of(&[audited]).blocks(&privileged()));
    let mut first_only = policy("validate: {pattern: {kind: Pod}}");
    first_only["spec"]["rules"].as_array_mut().unwrap().push(policy(UNPRIVILEGED)["spec"]["rules"][0].take());
    assert!(Setup::of(std::slice::from_ref(&first_only)).blocks(&privileged()));
    first_only["spec"]["applyRules"] = "One".into();
    assert!(!Setup::of(&[first_only]).blocks(&privileged()));
}

#[test]
fn an_expression_that_multiplies_its_data_is_unknown() {
    for step in [" | [@, @][]", " | [@, @]", " | {a: @, b: @}"] {
        let key = format!("{{{{ request.object.spec.containers{} | length(@) }}}}", step.repeat(60));
        let setup = Setup::rule(&deny(&key, "GreaterThan", json!(0)));
        assert!(!setup.blocks(&pod(json!({"containers": [container(json!({}))]}))));
    }
}

#[test]
fn cel_is_evaluated_in_a_rule_and_in_a_validating_policy() {
    let expression = "object.metadata.name.startsWith('agent-') || object.spec.containers.all(c, \
        !c.?securityContext.?privileged.orValue(false))";
    let validations = json!([{"expression": expression}]);
    let in_rule = Setup::rule(&json!({"validate": {"cel": {"expressions": validations}}}).to_string());
    assert_exempts(&in_rule, "metadata.name", "agent-a", "web");
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let validating = json!({
        "apiVersion": "policies.kyverno.io/v1",
        "kind": "ValidatingPolicy",
        "metadata": {"name": "guard"},
        "spec": {"matchConstraints": {"resourceRules": [pods]}, "validations": validations},
    });
    assert_exempts(&Setup::of(&[validating]), "metadata.name", "agent-a", "web");
}

#[test]
fn the_policies_of_the_benchmark_block_their_attacks() {
    let objects =
        yaml(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/backend/bench/generator/policies/kyverno.yaml")));
    let alone = |name: &str| {
        let policy = objects.as_array().unwrap().iter().find(|object| object["metadata"]["name"] == name);
        Setup::of(&[policy.unwrap().clone()])
    };
    let attacks = [
        ("no-privileged-containers", with_context(json!({"privileged": true}))),
        ("few-capabilities", with_context(sys_admin())),
        ("no-host-paths", vec![host_path(), deployment(&host_path())]),
        ("no-host-namespaces", vec![pod(json!({"hostPID": true}))]),
        ("scheduler-picks-the-node", vec![pod(json!({"nodeName": "w-1"}))]),
    ];
    for (name, skeletons) in attacks {
        let setup = alone(name);
        assert!(skeletons.iter().all(|skeleton| setup.blocks(skeleton)), "{name}");
    }
    assert!(!alone("own-registry").blocks(&privileged()));
}

#[test]
fn a_rule_that_denies_every_update_blocks_any_labels() {
    let setup = Setup::rule(
        "{match: {any: [{resources: {kinds: [Node]}}]}, validate: {allowExistingViolations: false, deny: {}}}",
    );
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "w-1", "labels": {}}});
    let mut update = setup.example(&node);
    update.old_object = update.object.clone();
    update.target.operation = Operation::Update;
    assert!(!setup.admits(&request(&update, &node)).is_satisfiable());
}
