//! Spells measures out as changes: their requests, their rollback, and what they may break.

mod commands;
mod editor;
mod owner;
mod risk;
mod roles;
mod templates;

use super::measure::Remediation;
use super::pins::{Pins, pin_against};
use super::plan::{Change, ChangeKind, Risk, Rollback};
use super::{measure, own_node};
use crate::admission::ENFORCE;
use crate::authz::Rbac;
use crate::import::change::{ChangeTarget, PatchOp};
use crate::model::{Cluster, Key, Principal, SecretCredential};
use commands::kubectl;
use editor::Editor;
use indexmap::IndexMap;
use serde_json::{Value, json};

/// How many names a sentence lists before it only counts.
const LISTED: usize = 3;

/// A change that is being put together.
#[derive(Default)]
pub struct Draft {
    pub amendments: Vec<PatchOp>,
    /// In the order in which they are to be made.
    undoing: Vec<PatchOp>,
    /// What undoing cannot bring back.
    lost: Option<&'static str>,
    kind: Option<ChangeKind>,
    titles: Vec<String>,
    may_break: Vec<String>,
}

impl Draft {
    fn say(&mut self, kind: ChangeKind, title: String, may_break: String) {
        self.kind.get_or_insert(kind);
        self.titles.push(title);
        self.may_break.push(may_break);
    }

    fn patch(&mut self, editor: Editor) {
        let [forward, backward] = editor.finish();
        self.amendments.push(forward);
        self.undoing.insert(0, backward);
    }

    fn create(&mut self, object: Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let [namespace, name] = ["namespace", "name"].map(|field| text(&object["metadata"][field]));
        let target =
            ChangeTarget { api_version: text(&object["apiVersion"]), kind: text(&object["kind"]), namespace, name };
        self.undoing.insert(0, PatchOp::Delete { target });
        self.amendments.push(PatchOp::Create { object });
    }
}

/// Measures on one object share a patch, since each would move the items that the others point at.
pub fn by_object(measures: &[Remediation]) -> Vec<Vec<Remediation>> {
    let mut groups: IndexMap<Result<&Key, &Remediation>, Vec<Remediation>> = IndexMap::new();
    measures
        .iter()
        .for_each(|measure| groups.entry(measure.object().ok_or(measure)).or_default().push(measure.clone()));
    groups.into_values().collect()
}

/// `measures` are all on one object.
pub fn draft(rbac: Rbac<'_>, measures: &[Remediation]) -> Draft {
    let (cluster, mut draft) = (rbac.cluster, Draft::default());
    match measures.first() {
        Some(Remediation::DeleteSecret(key)) => delete_secret(&mut draft, cluster, key),
        Some(Remediation::DeletePod(key)) => {
            let may_break =
                "Whatever the pod does. Its privileges cannot be changed, and no controller will make it again.";
            draft.say(ChangeKind::DeletePod, format!("Delete {key}"), may_break.to_owned());
            draft.amendments.push(PatchOp::Delete { target: editor::target(key) });
            draft.lost = Some("Save the pod's manifest first: the snapshot has only a redacted copy.");
        }
        Some(Remediation::RemoveSubject { binding, .. }) => {
            roles::remove_subjects(&mut draft, cluster, binding, measures)
        }
        Some(Remediation::Revoke { role, .. }) => roles::revoke(&mut draft, rbac, role, measures),
        Some(Remediation::PodSecurity(key)) => {
            let mut editor = Editor::new(cluster, key);
            editor.set(&editor::entry("/metadata/labels", ENFORCE), Some(json!("baseline")));
            draft.patch(editor);
            let may_break = "A later pod there that needs privileges or the node's disk, network or processes. \
                No workload that is there today does.";
            let title = format!("Enforce the `baseline` level of Pod Security in {}", key.name);
            draft.say(ChangeKind::EnforcePodSecurity, title, may_break.to_owned());
        }
        Some(Remediation::OwnNode(account)) => hold_to_own_node(&mut draft, account),
        Some(Remediation::Template(key, _)) => templates::edit(&mut draft, cluster, key, measures),
        None => {}
    }
    draft
}

fn delete_secret(draft: &mut Draft, cluster: &Cluster, key: &Key) {
    let (target, secret) = (editor::target(key), measure::secret(cluster, key));
    let (what, mut may_break) = match secret.and_then(|id| cluster.secrets[id].credential) {
        Some(SecretCredential::Token(account) | SecretCredential::InvalidatedToken(account)) => {
            let account = &cluster.identities[account].principal;
            let mut object = target.stub();
            object["type"] = json!("kubernetes.io/service-account-token");
            object["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": account.short_name()});
            draft.undoing.push(PatchOp::Create { object });
            draft.lost = Some("This issues a new token, which whoever used the old one must be given.");
            let may_break = "Whatever signs in with this token, such as a pipeline outside the cluster. \
                Give it short-lived tokens from `kubectl create token`.";
            (format!("a long-lived token of {account}"), may_break.to_owned())
        }
        _ => {
            draft.lost = Some("The token is gone for good. `kubeadm token create` issues another.");
            (
                "a bootstrap token".to_owned(),
                "New nodes that join with this token, such as those that an autoscaler adds. Nodes that have joined do \
                 not need it."
                    .to_owned(),
            )
        }
    };
    let users: Vec<_> =
        secret.iter().flat_map(|&id| measure::users(cluster, id)).map(|id| cluster.workload_title(id)).collect();
    if !users.is_empty() {
        may_break += &format!(" It is mounted by {}, whose next pods will not start without it.", listed(&users));
    }
    draft.say(ChangeKind::DeleteCredential, format!("Delete {key}, {what}"), may_break);
    draft.amendments.push(PatchOp::Delete { target });
}

fn hold_to_own_node(draft: &mut Draft, account: &Principal) {
    own_node::objects(account).into_iter().for_each(|object| draft.create(object));
    let may_break = "The agent's changes to other nodes and their pods, and its deleting, relabelling or untainting its \
        own node. Bind the policy with the action `Audit` first, to see whether it does any of these.";
    let title = format!("Hold {account} to its own node with a ValidatingAdmissionPolicy");
    draft.say(ChangeKind::OwnNodePolicy, title, may_break.to_owned());
}

pub fn describe(
    rbac: Rbac<'_>,
    pins: &Pins,
    measures: &[Remediation],
    number: usize,
    needed_for: Vec<String>,
) -> Change {
    let cluster = rbac.cluster;
    let mut draft = draft(rbac, measures);
    let object = measures.iter().find_map(|measure| measure::object(cluster, measure.object()?));
    let pin = measures.first().map(pin_against).unwrap_or_default();
    let mut risk = measures.iter().map(|measure| risk::of(rbac, measure)).max().unwrap_or(Risk::Medium);
    if let Some(add_on) = measures.iter().find_map(|measure| pins.add_on_broken_by(rbac, measure)) {
        risk = Risk::Breaking;
        draft.may_break.insert(0, format!("Expect the add-on {add_on} to stop working, in part or wholly."));
    }
    draft.may_break.dedup();
    let patched = draft.amendments.iter().filter_map(|amendment| match amendment {
        PatchOp::Patch { target, .. } => Some(commands::arguments(target)),
        PatchOp::Create { .. } | PatchOp::Delete { .. } => None,
    });
    Change {
        number,
        id: id(measures, &pin),
        kind: draft.kind.unwrap_or(ChangeKind::RemovePermission),
        title: draft.titles.join(". "),
        owner: object.and_then(|object| owner::of(&cluster.objects[object].to_value())),
        risk,
        may_break: draft.may_break.join(" "),
        needed_for,
        pin,
        patched: patched.collect(),
        kubectl: draft.amendments.iter().map(kubectl).collect(),
        rollback: Rollback { kubectl: draft.undoing.iter().map(kubectl).collect(), note: draft.lost },
        requests: draft.amendments,
    }
}

/// A pin does not tell a Deployment from a DaemonSet of the same name, so the kind counts too.
fn id(measures: &[Remediation], pin: &str) -> String {
    let kind = measures.first().and_then(Remediation::object).map_or("", |key| &key.kind);
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(format!("{kind} {pin}").as_bytes()))
}

/// Such as "a, b and c", or "a, b, c and 4 more".
fn listed(names: &[impl AsRef<str>]) -> String {
    let mut names: Vec<String> = names.iter().map(|name| name.as_ref().to_owned()).collect();
    if names.len() > LISTED + 1 {
        let more = names.drain(LISTED..).count();
        names.push(format!("{more} more"));
    }
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        only => only.unwrap_or_default(),
    }
}
