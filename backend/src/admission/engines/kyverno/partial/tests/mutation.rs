use serde_json::json;

use crate::admission::engines::kyverno::fixtures::{Setup, holds_for, privileged, with_context};
use crate::admission::partial::{Formula, Partial};

const EACH_CONTAINER: &str =
    "mutate: {patchStrategicMerge: {spec: {containers: [{(name): '?*', securityContext: {privileged: false}}]}}}";

/// Whether the container that the skeleton requires is still privileged.
fn is_privileged(object: &Partial, list: &str) -> Formula {
    let containers = object.at(&["spec", list]).items();
    let required = containers.items.iter().filter(|item| format!("{:?}", item.value).contains("Required"));
    Formula::any(
        required.map(|item| item.when.clone().and(item.value.at(&["securityContext", "privileged"]).is_true())),
    )
}

fn after(rule: &str) -> Formula {
    is_privileged(&Setup::rule(rule).mutated(&privileged()), "containers")
}

fn foreach(list: &str, name: &str, rest: &str) -> String {
    let patch =
        format!("{{spec: {{{list}: [{{{name}: '{{{{ element.name }}}}', securityContext: {{privileged: false}}}}]}}}}");
    format!("{{list: 'request.object.spec.{list}[]', patchStrategicMerge: {patch}, {rest}}}")
}

#[test]
fn a_mutation_of_every_container_undoes_the_attack() {
    assert_eq!(after(EACH_CONTAINER), Formula::FALSE);
    let if_privileged = "{(securityContext): {privileged: true}, securityContext: {privileged: false}}";
    assert_eq!(
        after(&format!("mutate: {{patchStrategicMerge: {{spec: {{containers: [{if_privileged}]}}}}}}")),
        Formula::FALSE
    );
    for name in ["name", "(name)"] {
        let loops = [foreach("containers", name, ""), foreach("initContainers", name, "")].join(", ");
        let setup = Setup::rule(&format!("mutate: {{foreach: [{loops}]}}"));
        let attacks = with_context(json!({"privileged": true}));
        assert_eq!(is_privileged(&setup.mutated(&attacks[0]), "containers"), Formula::FALSE);
        assert_eq!(is_privileged(&setup.mutated(&attacks[2]), "initContainers"), Formula::FALSE);
    }
}

#[test]
fn a_conditional_mutation_leaves_the_attack_under_the_opposite_condition() {
    let by_label = after(&format!("{EACH_CONTAINER}\nexclude: {{resources: {{selector: {{matchLabels: {{a: b}}}}}}}}"));
    assert!(holds_for(&by_label, &[("metadata.labels.a", "b")]) && !holds_for(&by_label, &[]));
    let condition = "preconditions: [{key: '{{ element.name }}', operator: NotEquals, value: cni}]";
    let by_name = after(&format!("mutate: {{foreach: [{}]}}", foreach("containers", "name", condition)));
    assert!(holds_for(&by_name, &[("spec.containers[].name", "cni")]));
    assert!(!holds_for(&by_name, &[("spec.containers[].name", "web")]));
}

#[test]
fn a_mutation_of_other_fields_leaves_the_attack_as_it_is() {
    let mutations = [
        "{patchStrategicMerge: {metadata: {labels: {+(team): '{{ request.object.metadata.name }}'}}}}",
        "{patchStrategicMerge: {spec: {containers: [{(name): '*', securityContext: {+(privileged): false}}]}}}",
        "{patchStrategicMerge: {spec: {containers: [{name: proxy, image: proxy}]}}}",
        "{patchesJson6902: '[{op: add, path: /spec/tolerations/-, value: {key: a}}]'}",
        "{foreach: [{list: request.object.spec.containers, patchStrategicMerge:
           {spec: {containers: [{name: '{{ element.name }}', image: 'mirror/{{ element.image }}'}]}}}]}",
    ];
    for mutation in mutations {
        assert_eq!(after(&format!("mutate: {mutation}")), Formula::TRUE, "{mutation}");
    }
}

#[test]
fn a_mutation_that_is_not_followed_makes_its_fields_unknown() {
    let mutations = [
        "{patchesJson6902: '[{op: replace, path: /spec/containers/0/securityContext/privileged, value: false}]'}",
        "{foreach: [{list: request.object.spec.volumes, patchStrategicMerge:
           {spec: {containers: [{name: '{{ element.name }}', securityContext: {privileged: false}}]}}}]}",
    ];
    for mutation in mutations {
        let stays = after(&format!("mutate: {mutation}"));
        assert!(stays.is_satisfiable() && (!stays).is_satisfiable(), "{mutation}");
    }
}

#[test]
fn a_mutation_of_every_container_covers_those_that_the_attacker_adds() {
    let each = format!("mutate: {{foreach: [{}]}}", foreach("containers", "name", ""));
    for rule in [EACH_CONTAINER, &each] {
        let containers = Setup::rule(rule).mutated(&privileged()).at(&["spec", "containers"]).items();
        assert_eq!(containers.items.len(), 2);
        for container in containers.items {
            assert_eq!(container.value.at(&["securityContext", "privileged"]).is_true(), Formula::FALSE, "{rule}");
        }
    }
}
