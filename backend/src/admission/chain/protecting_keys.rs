//! The labels and annotations by which a policy protects a pod or a node from updates, deletion, eviction or exec.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::dispatcher::Chain;
use super::proof::{Attack, History, Objection};
use super::route::UNREGISTERED;
use crate::admission::cache::reads::Reads;
use crate::admission::guard::PolicyId;
use crate::admission::partial::Formula;
use crate::admission::policy::Part;
use crate::admission::request::admission_request::{AdmissionRequest, METADATA_MAPS};
use crate::admission::request::api_request::PatchType;
use crate::admission::request::skeleton::incidental;
use crate::admission::request::update_skeleton::update_skeleton;
use crate::admission::webhook::Phase;
use crate::redact::{Fields, Keep, Lookup};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProtectingKey {
    /// `labels` or `annotations`.
    pub map: &'static str,
    /// Absent for the keys that the policy reads without naming them.
    pub key: Option<String>,
}

/// All that one policy reads of labels and annotations: in a request's old object, and in the objects that it looks up.
pub struct ProtectingKeys<'c, 'a> {
    chain: &'c Chain<'a>,
    policy: PolicyId,
    of_old_object: BTreeSet<ProtectingKey>,
    lookups: Vec<Lookup>,
}

impl<'c, 'a> ProtectingKeys<'c, 'a> {
    pub fn new(chain: &'c Chain<'a>, policy: PolicyId) -> Self {
        let mut of_old_object = BTreeSet::new();
        for map in METADATA_MAPS {
            let (named, reads_others) = chain.policies.full_read_set(policy).keys_at(&["object", "metadata", map]);
            of_old_object.extend(named.into_iter().map(|key| ProtectingKey { map, key: Some(key.to_owned()) }));
            if reads_others {
                of_old_object.insert(ProtectingKey { map, key: None });
            }
        }
        let mut reads = Reads::tracking_stored();
        chain.policies.reads(policy, Part::Matching, &mut reads);
        chain.policies.reads(policy, Part::Validation, &mut reads);
        let lookups = reads.lookups().into_iter().map(|(_, lookup)| lookup).collect();
        Self { chain, policy, of_old_object, lookups }
    }

    pub fn reads_old_object(&self) -> bool {
        !self.of_old_object.is_empty()
    }

    /// There are none unless the deletion is proved to be denied as it is, but not once the object is relabelled.
    pub fn against_deletion(&self, deletion: &AdmissionRequest) -> BTreeSet<ProtectingKey> {
        let is_denied = |history| self.admitted_if(deletion, Value::Null, history) == Formula::FALSE;
        if is_denied(History::Unchanged) && !is_denied(History::Relabelled) {
            self.of_old_object.clone()
        } else {
            BTreeSet::new()
        }
    }

    /// There are none unless relabelling the object changes which updates like this one the policy admits.
    pub fn against_update(&self, update: &AdmissionRequest) -> BTreeSet<ProtectingKey> {
        // All that such an update can set is left free, since an exemption may need a label and a container's name.
        let unchanged = AdmissionRequest { object: update.old_object.clone(), ..update.clone() };
        let patch = match update.target.subresource.as_str() {
            "ephemeralcontainers" => json!({"spec": {"ephemeralContainers": incidental(Value::Null)}}),
            _ => json!({}),
        };
        let any_update = || update_skeleton(&unchanged, &patch, PatchType::Merge);
        let admitted_if = |history| self.admitted_if(&unchanged, any_update(), history);
        if self.reads_old_object() && admitted_if(History::Unchanged) != admitted_if(History::Relabelled) {
            self.of_old_object.clone()
        } else {
            BTreeSet::new()
        }
    }

    fn admitted_if(&self, request: &AdmissionRequest, skeleton: Value, history: History) -> Formula {
        let validates_early = self.chain.policies.policies[self.policy].validating == UNREGISTERED;
        let objection = Objection::Validation(if validates_early { Phase::Mutating } else { Phase::Validating });
        Attack::new(request, skeleton, history).admitted_if(&self.chain.evaluator, self.policy, objection)
    }

    /// The keys that the policy reads of the stored object, as by a Kyverno `apiCall` or in Gatekeeper's inventory.
    pub fn looked_up(&self, object: &Value) -> BTreeSet<ProtectingKey> {
        let mut keys = BTreeSet::new();
        for lookup in self.lookups.iter().filter(|lookup| lookup.objects.contains(object)) {
            for map in METADATA_MAPS {
                visit_keys(&lookup.fields, &["metadata", map], &mut |key| {
                    keys.insert(ProtectingKey { map, key: key.map(str::to_owned) });
                });
            }
        }
        keys
    }
}

/// Visits each key that is read of the map at the path, and `None` if others may be read too.
fn visit_keys(fields: &Fields, path: &[&str], visit: &mut impl FnMut(Option<&str>)) {
    if matches!(fields.keep, Keep::Everything | Keep::Keys(_)) {
        visit(None);
    }
    for also in &fields.also {
        visit_keys(also, path, visit);
    }
    let Some((field, rest)) = path.split_first() else {
        for key in fields.named.keys() {
            visit(Some(key));
        }
        if !fields.prefixed.is_empty() {
            visit(None);
        }
        return;
    };
    let under_any_key = fields.prefixed.iter().map(|(_, within)| &**within);
    for within in fields.named.get(*field).into_iter().chain(under_any_key) {
        visit_keys(within, rest, visit);
    }
}
