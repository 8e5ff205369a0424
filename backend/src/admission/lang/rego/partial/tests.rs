use serde_json::{Value, json};

use super::{OnConflict, Property, Question};
use crate::admission::lang::rego::fixtures::{parameters, program, random_pod, random_policy, skeleton, violation};
use crate::admission::partial::{Atom, Field, Formula, Partial, Pattern, Segment};

const VIOLATION: Question<'static> =
    Question { keys: &[], property: Property::HasObjectWithString("msg"), on_conflict: OnConflict::EitherAnswer };

fn input(parameters: &Value) -> Partial {
    let object = Partial::from_skeleton(&skeleton(), &Field::default());
    Partial::map([("object".to_owned(), object), ("parameters".to_owned(), parameters.clone().into())])
}

fn admits_if(body: &str, parameters: &Value) -> Formula {
    !program(&violation(body), "violation").evaluate_partial(&input(parameters), &VIOLATION)
}

fn field(keys: &[&str]) -> Field {
    keys.iter().fold(Field::default(), |field, key| field.key(key))
}

const PRIVILEGED: &str = "c := pods.containers[_]; not pods.is_trusted(c); c.securityContext.privileged";
const HOST_PATH: &str = "path := pods.segments(input.object.spec.volumes[_].hostPath.path)
    count([1 | pods.is_under(pods.segments(input.parameters.paths[_]), path)]) == 0";
const CAPABILITIES: &str = "added := {lower(c) | c := pods.containers[_].securityContext.capabilities.add[_]}
    count(added - {lower(c) | c := input.parameters.capabilities[_]}) > 0";

#[test]
fn a_denial_that_no_choice_avoids_is_proved() {
    let parameters = json!({"paths": ["/var/log", "/etc/ssl", "/et"], "capabilities": ["NET_BIND_SERVICE"]});
    for body in [
        PRIVILEGED,
        HOST_PATH,
        CAPABILITIES,
        "c.securityContext.privileged == true; c = input.object.spec.containers[_]",
        r#"input.object.spec.volumes[_][kind]; not kind in {"name", "secret"}"#,
        r#"some c in pods.containers; object.get(c, ["securityContext", "privileged"], false)"#,
        r#"[_, {"found": p}] := [1, {"found": pods.containers[_].securityContext.privileged}]; p"#,
        r#"data.teams[input.object.metadata.namespace].tier == "low"; not input.object.spec.hostIPC"#,
        r#"walk(input.object, [path, true]); path[count(path) - 1] == "privileged""#,
        r#"not pods.containers == set() with input as {"object": input.object}"#,
    ] {
        let formula = admits_if(body, &parameters);
        assert!(!formula.is_satisfiable(), "{body}: {formula:?}");
    }
}

#[test]
fn a_denial_with_an_exemption_is_not_proved() {
    let parameters = json!({"trusted": ["ops/*"], "paths": ["/var", "/etc/"], "capabilities": ["SYS_ADMIN"]});
    for body in [
        PRIVILEGED,
        HOST_PATH,
        CAPABILITIES,
        "input.object.spec.containers[0].securityContext.privileged",
        "count(input.object.spec.containers) == 1",
        "every c in input.object.spec.containers { c.securityContext.privileged }",
        "not startswith(input.object.spec.serviceAccountName, \"ops\")",
        "time.now_ns() > 0",
    ] {
        assert!(admits_if(body, &parameters).is_satisfiable(), "{body}");
    }
}

#[test]
fn an_exemption_shows_as_a_test_on_its_field() {
    let has = |body: &str, field: &[Segment], text: &str| {
        let formula = admits_if(body, &json!({"trusted": ["ops/*"]}));
        formula.literals().into_iter().any(|(atom, wanted)| {
            matches!(atom, Atom::Matches(own, pattern) if wanted && own.path() == field && pattern.is_match(text) == Some(true))
        })
    };
    let name = field(&["metadata", "name"]);
    let image = field(&["spec", "containers"]).join(Segment::Required(0)).key("image");
    assert!(has(PRIVILEGED, image.path(), "ops/shell"));
    assert!(has(r#"not regex.match(`^debug-\d+$`, input.object.metadata.name)"#, name.path(), "debug-1"));
    assert!(has(r#"c := pods.containers[_]; not glob.match("ops/*:{a,b}", ["/"], c.image)"#, image.path(), "ops/x:b"));
    let label = Atom::Matches(field(&["metadata", "labels", "exempt"]), Pattern::exactly("yes"));
    assert_eq!(admits_if(r#"not input.object.metadata.labels.exempt == "yes""#, &json!({})), label.into());
}

fn denies_if(rules: &str, on_conflict: OnConflict) -> Formula {
    let question = Question { keys: &["allowed"], property: Property::IsFalse, on_conflict };
    program(rules, "response").evaluate_partial(&input(&json!({})), &question)
}

#[test]
fn a_patch_that_comes_first_overrides_the_denials() {
    let main = r#"
deny[sprintf("%v is privileged", [c.name])] { c := pods.containers[_]; c.securityContext.privileged }
response = answer { count(patch) == 0; answer := {"allowed": false, "reason": reason}; reason = concat(", ", deny); reason != "" }
else = {"allowed": true}
"#;
    let denies = |patch: &str| denies_if(&format!("{main}patch[1] {{ {patch} }}"), OnConflict::EitherAnswer);
    assert_eq!(denies("false"), Formula::TRUE);
    let label = Formula::from(Atom::Matches(field(&["metadata", "labels", "inject"]), Pattern::exactly("on")));
    assert_eq!(denies(r#"input.object.metadata.labels.inject == "on""#), !label);
}

#[test]
fn a_conflict_that_the_attacker_can_cause_may_lose_the_proof() {
    let rules = r#"
owner = "label" { input.object.metadata.labels.owner }
owner = "namespace" { input.object.metadata.namespace }
response = {"allowed": false, "owner": owner}
"#;
    assert!(!(!denies_if(rules, OnConflict::EitherAnswer)).is_satisfiable());
    assert!((!denies_if(rules, OnConflict::LacksProperty)).is_satisfiable());
}

#[test]
fn too_much_work_gives_an_unknown() {
    let formula = admits_if("n := numbers.range(1, 1000); n[a] + n[b] + n[c] < 0", &json!({}));
    assert_eq!(formula, !Formula::unknown("Rego that takes too many steps to follow"));
}

/// The value that a pod gives to a free field.
fn value_of(field: &Field, pod: &Value) -> Option<Value> {
    let mut value = pod.clone();
    let mut required = skeleton();
    for segment in field.path() {
        let added_entry = || value.as_object()?.iter().find(|(key, _)| required.get(key).is_none());
        (value, required) = match segment {
            Segment::Key(key) => (value.get(&**key)?.clone(), required[&**key].clone()),
            Segment::Required(index) => (value.get(index)?.clone(), required[index].clone()),
            Segment::AddedItem => (value.get(required.as_array().map_or(0, Vec::len))?.clone(), Value::Null),
            Segment::Variable(name) => panic!("the skeleton has no variable {name}"),
            Segment::AddedKey => (added_entry()?.0.as_str().into(), Value::Null),
            Segment::AddedValue => (added_entry()?.1.clone(), Value::Null),
        };
    }
    Some(value)
}

/// Whether the formula holds for the pod with some values of its unknowns.
fn may_hold(formula: &Formula, pod: &Value) -> bool {
    let truth = |atom: &Atom, wanted: bool| {
        let holds = match atom {
            Atom::Present(field) => value_of(field, pod).is_some(),
            Atom::Equals(field, scalar) => value_of(field, pod).as_ref() == Some(scalar),
            Atom::Matches(field, pattern) => {
                value_of(field, pod).and_then(|value| pattern.is_match(value.as_str()?)).unwrap_or(false)
            }
            Atom::AnotherItem(_) | Atom::Unknown(_) => wanted,
        };
        Some(holds == wanted)
    };
    formula.substitute(&truth) == Formula::TRUE
}

#[test]
fn the_formula_agrees_with_the_concrete_evaluator_on_generated_policies() {
    let parameters = parameters();
    let mut random = fastrand::Rng::with_seed(1);
    let mut decided = 0;
    for _ in 0..200 {
        let policy = random_policy(&mut random);
        let program = program(&policy, "violation");
        let denies = program.evaluate_partial(&input(&parameters), &VIOLATION);
        for _ in 0..8 {
            let pod = random_pod(&mut random);
            let mut shuffled = pod.clone();
            random.shuffle(shuffled["spec"]["containers"].as_array_mut().unwrap());
            let violations = program.evaluate(json!({"object": shuffled, "parameters": parameters}));
            let is_denied = violations.unwrap_or_else(|cause| panic!("{cause} in {policy}")) != Some(json!([]));
            let verdict = if is_denied { denies.clone() } else { !denies.clone() };
            assert!(may_hold(&verdict, &pod), "denied: {is_denied}\n{policy}\n{pod}\n{denies:?}");
            decided += usize::from(!may_hold(&!verdict, &pod));
        }
    }
    assert!(decided > 400, "only {decided} verdicts followed from the formulas");
}
