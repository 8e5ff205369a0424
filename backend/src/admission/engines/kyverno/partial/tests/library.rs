//! Partial evaluation of the Kyverno project's own policy library.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::admission::engines::kyverno::fixtures::{
    deployment, enforced, host_path, library_cases, pod, request, sys_admin, with_context,
};
use crate::admission::lang::bounds::with_large_stack;
use crate::admission::partial::{Atom, Field, Formula, Segment};
use crate::admission::policy::RuleStatus;

const SKELETONS_PER_RESOURCE: usize = 8;

#[test]
#[ignore = "needs the shared corpus"]
fn the_pod_security_policies_block_their_attacks() {
    let privileged = with_context(json!({"privileged": true}));
    let host_process = with_context(json!({"windowsOptions": {"hostProcess": true}}));
    let host_path = vec![host_path(), deployment(&host_path())];
    let host_pid = vec![pod(json!({"hostPID": true}))];
    let all =
        [privileged.clone(), host_process.clone(), host_path.clone(), host_pid, with_context(sys_admin())].concat();
    let policies = [
        ("baseline", "disallow-privileged-containers", privileged),
        ("baseline", "disallow-host-process", host_process),
        ("restricted", "restrict-volume-types", host_path),
        ("subrule", "podsecurity-subrule-baseline", all),
    ];
    for (folder, name, attacks) in policies {
        let setup = enforced(&format!("pod-security/{folder}/{name}/{name}.yaml"));
        for attack in attacks {
            assert!(setup.blocks(&attack), "{name} admits {attack}");
        }
    }
}

/// Makes a skeleton that stands for the object, and remembers what the object has in each free place.
struct Loosener {
    random: fastrand::Rng,
    /// The chance that a value is left free.
    rate: f64,
    chosen: BTreeMap<Vec<Segment>, Value>,
}

impl Loosener {
    fn loosen(&mut self, value: &Value, field: &Field) -> Value {
        let path = field.to_string();
        if value.is_null() || matches!(path.as_str(), "apiVersion" | "kind" | "metadata.namespace") {
            return json!({"$exactly": value});
        }
        let is_free = self.random.f64() < self.rate && !matches!(path.as_str(), "" | "metadata");
        match value {
            Value::String(text) if is_free => {
                self.chosen.insert(field.path().to_vec(), value.clone());
                let domain =
                    if self.random.bool() { "(?s).*".to_owned() } else { format!("^{}$", regex::escape(text)) };
                if self.random.bool() { json!({"$matches": domain}) } else { json!({"$any": true}) }
            }
            _ if is_free => {
                self.chosen.insert(field.path().to_vec(), value.clone());
                json!({"$any": true})
            }
            // The API server drops an empty map of labels, so a skeleton's stands for none too.
            Value::Object(fields) if !fields.is_empty() => {
                self.chosen.insert(field.path().to_vec(), value.clone());
                fields.iter().map(|(key, entry)| (key.clone(), self.loosen(entry, &field.key(key)))).collect()
            }
            Value::Array(items) => {
                let (added, required): (Vec<_>, Vec<_>) = items.iter().partition(|_| self.random.f64() < self.rate);
                self.chosen.insert(field.path().to_vec(), added.into_iter().cloned().collect());
                let loosen = |(index, item)| self.loosen(item, &field.join(Segment::Required(index)));
                required.into_iter().enumerate().map(loosen).collect()
            }
            _ => json!({"$exactly": value}),
        }
    }

    fn value_of(&self, field: &Field) -> &Value {
        let path = field.path();
        let length = (0..=path.len()).rfind(|&length| self.chosen.contains_key(&path[..length])).unwrap();
        path[length..].iter().fold(&self.chosen[&path[..length]], |value, segment| match segment {
            Segment::Key(key) => &value[&**key],
            Segment::AddedItem => &value[0],
            _ => &Value::Null,
        })
    }

    /// Whether the object satisfies the formula, for some values of the unknowns.
    fn satisfies(&self, formula: &Formula) -> bool {
        let decided = formula.substitute(&|atom, wanted| {
            let holds = match atom {
                Atom::Present(field) => !self.value_of(field).is_null(),
                Atom::Equals(field, value) => self.value_of(field) == value,
                Atom::Matches(field, pattern) => match self.value_of(field).as_str() {
                    Some(text) => pattern.is_match(text).unwrap_or(wanted),
                    None => false,
                },
                Atom::AnotherItem(_) | Atom::Unknown(_) => wanted,
            };
            Some(holds == wanted)
        });
        decided == Formula::TRUE
    }
}

/// An admitted object must satisfy the formula of each skeleton that stands for it, and a refused one its negation.
#[test]
#[ignore = "needs the shared corpus"]
fn formulas_agree_with_the_verdicts_on_whole_objects() {
    let mut wrong = Vec::new();
    let mut proofs = 0;
    let mut random = fastrand::Rng::with_seed(1);
    for (file, setup, objects) in library_cases() {
        for object in objects {
            let example = setup.creation(object);
            let results =
                setup.policies.iter().flat_map(|policy| with_large_stack(|| policy.validate(setup.rbac(), &example)));
            let statuses: Vec<RuleStatus> =
                results.filter(|result| result.enforced).map(|result| result.status).collect();
            let is_refused = statuses.contains(&RuleStatus::Fail);
            if !is_refused && statuses.contains(&RuleStatus::Unknown) {
                continue;
            }
            for round in 0..SKELETONS_PER_RESOURCE {
                let mut loosener =
                    Loosener { random: random.fork(), rate: 0.04 * round as f64, chosen: BTreeMap::new() };
                let skeleton = loosener.loosen(&example.object, &Field::default());
                let formula = with_large_stack(|| setup.admits(&request(&example, &skeleton)));
                let is_satisfiable = formula.is_satisfiable();
                proofs += usize::from(!is_satisfiable);
                let agrees = if is_refused {
                    loosener.satisfies(&!formula)
                } else {
                    is_satisfiable && loosener.satisfies(&formula)
                };
                if !agrees {
                    wrong.push(format!("{file} {} (refused: {is_refused}): {skeleton}", example.name));
                    break;
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{} disagree:\n{}", wrong.len(), wrong.join("\n"));
    assert!(proofs > 1_000, "only {proofs} denials are proved");
}
