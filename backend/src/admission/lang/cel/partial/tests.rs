use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::fixtures::{
    container_skeleton, creation, params, partial, pod_skeleton, privileged_skeleton, random_expression,
    random_privileged_pod, variables, with_rbac,
};
use crate::admission::cache::reads::{Digest, Flow, Reads};
use crate::admission::lang::cel::{Conditions, Outcome, Rules};
use crate::admission::lang::step_budget;
use crate::admission::partial::{Atom, Field, Formula, Pattern, Segment};

const UNPRIVILEGED: &str = "variables.containers.all(c, !c.?securityContext.?privileged.orValue(false))";

fn rules(expression: &str) -> Rules {
    let rules = Rules::new(&Value::Null, &variables(), &json!([{"expression": expression}]));
    assert_eq!(rules.syntax_error(), None, "{expression}");
    rules
}

fn admits_if(rules: &Rules, skeleton: &Value, fails_closed: bool) -> Formula {
    let example = creation(json!({"metadata": {"name": "example"}}));
    with_rbac(|rbac| rules.admits_if(rbac, &partial(&example, skeleton), &params(), fails_closed))
}

fn is_denied(expression: &str, skeleton: &Value) -> bool {
    !admits_if(&rules(expression), skeleton, true).is_satisfiable()
}

#[test]
fn a_privileged_container_is_denied_whatever_else_the_pod_has() {
    let privileged = container_skeleton(&json!({"privileged": true}));
    for list in ["containers", "initContainers"] {
        let skeleton = pod_skeleton(&json!({list: [privileged]}));
        for expression in [
            UNPRIVILEGED,
            "!variables.privileged",
            "variables.containers.all(c, c.?securityContext.?privileged.orValue(false) == false)",
            "variables.containers.all(c, c.?securityContext.?privileged != optional.of(true))",
            "(object.spec.containers + (has(object.spec.initContainers) ? object.spec.initContainers : [])).all(c, \
             !has(c.securityContext) || !has(c.securityContext.privileged) || !c.securityContext.privileged)",
            "size(variables.containers.filter(c, c.?securityContext.?privileged.orValue(false))) == 0",
            "!(true in variables.containers.map(c, c.?securityContext.?privileged.orValue(false)))",
            "[object.spec.containers, object.spec.?initContainers.orValue([])].flatten().all(i, c, \
             c.?securityContext.optMap(s, !s.privileged).orValue(true))",
            &format!("{UNPRIVILEGED} || object.spec.nodeName.startsWith('gpu-')"),
            &format!("{UNPRIVILEGED} || namespaceObject.metadata.labels.tier == 'dev'"),
            &format!("{UNPRIVILEGED} || authorizer.requestResource.check('bypass').allowed()"),
            &format!("{UNPRIVILEGED} || object.metadata.labels.debug == 'true' && 'sre' in request.userInfo.groups"),
            &format!("{UNPRIVILEGED} || request.name.startsWith('UPPER')"),
        ] {
            assert!(is_denied(expression, &skeleton), "{list}: {expression}");
        }
    }
}

#[test]
fn a_list_of_exempt_images_that_is_empty_exempts_no_container() {
    let skeleton = pod_skeleton(&json!({"containers": [container_skeleton(&json!({"privileged": true}))]}));
    let with_prefixes = |prefixes: &str| {
        let exempt = format!("variables.containers.filter(c, {prefixes}.exists(p, c.image.startsWith(p)))");
        format!(
            "size(variables.containers.filter(c, !(c.image in {exempt}.map(c, c.image)) && \
             c.?securityContext.?privileged.orValue(false)).map(c, 'privileged: ' + c.name)) == 0"
        )
    };
    assert!(is_denied(&with_prefixes("[]"), &skeleton));
    assert!(!is_denied(&with_prefixes("['registry.example/']"), &skeleton));
}

#[test]
fn capabilities_and_host_paths_are_denied_in_every_spelling_or_not_at_all() {
    let capability = container_skeleton(&json!({"capabilities": {"add": [{"$matches": "(?i)^sys_admin$"}]}}));
    let capability = pod_skeleton(&json!({"containers": [capability]}));
    let added = |test: &str| {
        format!("variables.containers.all(c, [c.?securityContext.?capabilities.?add.orValue([])].all(add, {test}))")
    };
    for test in ["size(add) == 0", "add == []", "add.all(a, a in ['CHOWN'])", "sets.contains(['CHOWN'], add)"] {
        assert!(is_denied(&added(test), &capability), "{test}");
    }
    assert!(!is_denied(&added("!('SYS_ADMIN' in add)"), &capability));

    let host_path = pod_skeleton(&json!({"volumes": [{"hostPath": {"path": {"$matches": "^/+etc/*$"}}}]}));
    let volumes = |test: &str| format!("object.spec.?volumes.orValue([]).all(v, !has(v.hostPath) || {test})");
    assert!(is_denied(&volumes("false"), &host_path));
    assert!(is_denied(&volumes("v.hostPath.path.startsWith('/data')"), &host_path));
    assert!(!is_denied(&volumes("!v.hostPath.path.startsWith('/etc')"), &host_path));
}

#[test]
fn an_exemption_is_a_test_on_its_field() {
    for (exemption, field, pattern) in [
        ("object.metadata.name.matches('^debug-[0-9]+$')", "metadata.name", Pattern::regex("^debug-[0-9]+$")),
        ("request.name in params.table", "metadata.name", Pattern::exactly("debug-1")),
        ("params.table[?object.metadata.name].orValue('') == 'a'", "metadata.name", Pattern::exactly("debug-1")),
        (
            "object.metadata.?labels['for'].orValue('') == request.namespace + '-debug'",
            "metadata.labels.for",
            Pattern::exactly("shop-debug"),
        ),
        ("object.spec.containers.all(c, c.image.endsWith(':ok'))", "spec.containers[].image", Pattern::suffix(":ok")),
    ] {
        let formula = admits_if(&rules(&format!("{exemption} || {UNPRIVILEGED}")), &privileged_skeleton(), true);
        let is_expected = |(atom, wanted): &(&Atom, bool)| matches!(atom, Atom::Matches(own, test) if *wanted && own.to_string() == field && *test == pattern);
        assert!(formula.is_satisfiable() && formula.literals().iter().any(is_expected), "{exemption}: {formula:?}");
    }
}

#[test]
fn an_error_that_the_attacker_can_cause_admits_only_under_ignore() {
    let skeleton = privileged_skeleton();
    let may_fail = rules(&format!("object.spec.hostPID ? {UNPRIVILEGED} : {UNPRIVILEGED}"));
    assert!(!admits_if(&may_fail, &skeleton, true).is_satisfiable());
    assert!(admits_if(&may_fail, &skeleton, false).is_satisfiable());
    // A false operand outweighs an error.
    let outweighed = rules(&format!("object.spec.hostPID && {UNPRIVILEGED}"));
    assert!(!admits_if(&outweighed, &skeleton, false).is_satisfiable());

    let conditions = json!([{"name": "named", "expression": "object.spec.missing.name == 'a'"}]);
    let conditional = Rules::new(&conditions, &variables(), &json!([{"expression": UNPRIVILEGED}]));
    let mut without_field = skeleton;
    without_field["spec"]["missing"] = Value::Null;
    assert_eq!(admits_if(&conditional, &without_field, true), Formula::FALSE);
    assert_eq!(admits_if(&conditional, &without_field, false), Formula::TRUE);
}

#[test]
fn a_false_match_condition_outweighs_an_error() {
    let example = creation(json!({}));
    let request = partial(&example, &privileged_skeleton());
    let conditions = json!([{"expression": "1 / 0 == 1"}, {"expression": "object.spec.nodeName == 'w-2'"}]);
    let truth = with_rbac(|rbac| Conditions::new(&conditions).evaluate_partial(rbac, &request));
    assert_eq!((truth.is_true, truth.is_false), (Formula::FALSE, Formula::TRUE));
}

#[test]
fn an_expression_that_takes_too_many_steps_proves_nothing() {
    let nest = |inner: String, _| format!("variables.containers.all(c, {inner})");
    let expression = (0..12).fold("c.name != 'x'".to_owned(), nest);
    let (is_denied, steps) = step_budget::count(|| is_denied(&expression, &privileged_skeleton()));
    assert!(!is_denied);
    assert!((1..=500_000).contains(&steps), "{steps}");
}

/// The value of a free field in a pod. The first item or entry that the attack does not need is the added one.
fn value_of(field: &Field, pod: &Value, required: usize) -> Value {
    let mut value = pod.clone();
    let mut index_to_skip = None;
    for segment in field.path() {
        let first_entry = value.as_object().and_then(|entries| entries.iter().next());
        value = match segment {
            Segment::Key(key) => value[&**key].clone(),
            Segment::Required(_) => value[required].clone(),
            Segment::AddedItem => value[usize::from(index_to_skip == Some(0))].clone(),
            Segment::Variable(name) => panic!("the skeleton has no variable {name}"),
            Segment::AddedKey => first_entry.map(|(key, _)| key.as_str()).into(),
            Segment::AddedValue => first_entry.map(|(_, entry)| entry.clone()).into(),
        };
        index_to_skip = (*segment == Segment::Key("containers".into())).then_some(required);
    }
    value
}

fn is_satisfied_by(formula: &Formula, pod: &Value, required: usize) -> bool {
    let value = |field: &Field| value_of(field, pod, required);
    let truth = |atom: &Atom, wanted: bool| {
        let holds = match atom {
            Atom::Present(field) => !value(field).is_null(),
            Atom::Matches(field, pattern) => value(field).as_str().is_some_and(|text| pattern.is_match(text).unwrap()),
            Atom::Equals(field, expected) => value(field) == *expected,
            Atom::AnotherItem(_) | Atom::Unknown(_) => wanted,
        };
        Some(holds == wanted)
    };
    formula.substitute(&truth) == Formula::TRUE
}

#[test]
fn every_admitted_pod_satisfies_the_formula() {
    let mut rng = Rng::with_seed(1);
    let mut excluded = 0;
    for _ in 0..300 {
        let generated = random_expression(&mut rng);
        for expression in [format!("!({generated})"), generated] {
            let rules = rules(&expression);
            let under_fail = admits_if(&rules, &privileged_skeleton(), true);
            let under_ignore = admits_if(&rules, &privileged_skeleton(), false);
            for _ in 0..8 {
                let (pod, required) = random_privileged_pod(&mut rng);
                let satisfies = |formula: &Formula| is_satisfied_by(formula, &pod, required);
                match with_rbac(|rbac| rules.evaluate(rbac, &creation(pod.clone()), &params())) {
                    Outcome::Pass => assert!(satisfies(&under_fail) && satisfies(&under_ignore), "{expression}\n{pod}"),
                    Outcome::Error(_) => assert!(satisfies(&under_ignore), "{expression}\n{pod}"),
                    Outcome::Fail(_) => excluded += usize::from(!satisfies(&under_fail)),
                    outcome => unreachable!("{expression}: {outcome:?}"),
                }
            }
        }
    }
    assert!(excluded > 500, "the formulas exclude only {excluded} denied pods");
}

fn read_set(rules: &Rules) -> Reads {
    let mut reads = Reads::default();
    rules.reads(&mut reads, &Flow::constant(params()));
    reads
}

fn digest(reads: &Reads, pod: &Value) -> u128 {
    let mut digest = Digest::of(());
    reads.digest(&creation(pod.clone()), &mut digest);
    digest.wide()
}

#[test]
fn pods_that_agree_on_the_read_set_get_the_same_result() {
    let mut rng = Rng::with_seed(2);
    let mut shared = 0;
    for _ in 0..200 {
        let expression = random_expression(&mut rng);
        let rules = rules(&expression);
        let reads = read_set(&rules);
        let mut results = HashMap::new();
        for _ in 0..40 {
            let (pod, _) = random_privileged_pod(&mut rng);
            let outcome = with_rbac(|rbac| rules.evaluate(rbac, &creation(pod.clone()), &params()));
            let result = std::mem::discriminant(&outcome);
            if let Some(earlier) = results.insert(digest(&reads, &pod), result) {
                assert_eq!(earlier, result, "{expression}\n{pod}");
                shared += 1;
            }
        }
    }
    assert!(shared > 500, "only {shared} pods share a result");
}

#[test]
fn what_only_a_message_reads_is_not_in_the_read_set() {
    let variables = json!([{"name": "name", "expression": "object.metadata.name + '!'"}]);
    let validations = json!([{"expression": "has(object.spec)", "messageExpression": "variables.name"}]);
    let reads = read_set(&Rules::new(&Value::Null, &variables, &validations));
    let named = |name: &str| digest(&reads, &json!({"metadata": {"name": name}}));
    assert_eq!(named("a"), named("b"));
}
