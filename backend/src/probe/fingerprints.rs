//! What a launch takes from the cluster, and how each guard sees that.
//!
//! A launch's requests are made of these alone, of its dress, and of what is the same in every namespace. A script that
//! puts anything else into a pod needs an ingredient here; a debug build checks that none is missing.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::dry_run::caller;
use crate::admission::Chain;
use crate::admission::cache::reads::Digest;
use crate::admission::chain::pod_read_set::PodReadSet;
use crate::admission::chain::required_fields;
use crate::admission::policy::Exemption;
use crate::admission::request::admission_request::{AdmissionRequest, Operation, Target, UserInfo};
use crate::admission::request::builder::Written;
use crate::admission::request::{controllers, defaults};
use crate::attack::pod_creation::NAME;
use crate::attack::request_options::{NodeTargeting, RequestOptions};
use crate::attack::step_context::StepContext;
use crate::authz::Resource;
use crate::model::{IdentityId, Kind, NamespaceId, NodeId, Principal, SecretId, WorkloadId};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum KeyPart {
    /// Who sends a request, and to which namespace.
    Sender(Option<IdentityId>, Option<NamespaceId>),
    /// The accounts of the controllers that make pods there.
    ControllerAccounts(NamespaceId),
    /// The controller that is rewritten: of that name, or else any.
    Controller(NamespaceId, Resource, Option<String>),
    Model(WorkloadId),
    Account(IdentityId),
    Secret(SecretId),
    Node(NodeId),
}

#[derive(Hash)]
pub struct Fingerprint {
    /// What shapes the requests themselves, or any guard's verdict.
    pub frame: u64,
    /// By viewpoint.
    pub views: Vec<u64>,
}

pub struct Fingerprints {
    pub viewpoints: Vec<PodReadSet>,
    looks: RefCell<FxHashMap<KeyPart, Arc<Fingerprint>>>,
}

impl Fingerprints {
    pub fn new(viewpoints: Vec<PodReadSet>) -> Self {
        Self { viewpoints, looks: RefCell::default() }
    }

    pub fn look(&self, chain: &Chain<'_>, context: &StepContext<'_>, ingredient: KeyPart) -> Arc<Fingerprint> {
        let mut looks = self.looks.borrow_mut();
        let look = looks.entry(ingredient).or_insert_with_key(|ingredient| {
            let (frame, reviews, templates) = samples(chain, context, ingredient);
            let view = |viewpoint: &PodReadSet| {
                let mut digest = Digest::of(());
                reviews.iter().for_each(|review| viewpoint.of_review(chain, review, &mut digest));
                templates.iter().for_each(|template| viewpoint.of_template(template, &mut digest));
                digest.finish()
            };
            Arc::new(Fingerprint { frame: frame.finish(), views: self.viewpoints.iter().map(view).collect() })
        });
        look.clone()
    }
}

/// The ingredient's frame, and requests and parts of templates that show it wherever it may come to lie.
fn samples(
    chain: &Chain<'_>,
    context: &StepContext<'_>,
    ingredient: &KeyPart,
) -> (Digest, Vec<AdmissionRequest>, Vec<Value>) {
    let (cluster, mut frame) = (context.cluster, Digest::of(std::mem::discriminant(ingredient)));
    let automount = |namespace: NamespaceId, account: &str| {
        let account = cluster.identity(&Principal::account(&cluster.namespaces[namespace].name, account));
        account.and_then(|account| cluster.identities[account].automount)
    };
    let empty = |namespace: Option<NamespaceId>, caller| {
        let target = Target::of(Operation::Create, namespace.map_or(Kind::PersistentVolume, |_| Kind::Pod));
        let name = namespace.map_or("", |namespace| &cluster.namespaces[namespace].name);
        chain.request_builder.of(target, name, "", json!({"metadata": {"namespace": name}}), Some(caller))
    };
    let (mut reviews, mut templates) = (Vec::new(), Vec::new());
    match *ingredient {
        KeyPart::Sender(actor, namespace) => {
            for namespace in namespace.into_iter() {
                let on_nodes = cluster.namespaces[namespace].claims.iter().filter(|(_, own)| own.host_path.is_some());
                on_nodes.for_each(|(name, storage)| (name, &storage.host_path).hash(&mut frame));
                automount(namespace, "default").hash(&mut frame);
            }
            reviews.push(empty(namespace, caller(cluster, actor, None)));
        }
        KeyPart::ControllerAccounts(namespace) => {
            let makers = Kind::CONTROLLERS.into_iter().filter_map(|kind| controllers::lineage(kind).next());
            reviews.extend(makers.map(|(_, maker)| empty(Some(namespace), maker)));
        }
        KeyPart::Controller(_, _, ref name) => {
            let options = RequestOptions::default().with(name.clone().map(Exemption::Name));
            let rewrite = StepContext { options: &options, ..*context }.launch(json!({}));
            let first = rewrite
                .and_then(|(_, own)| chain.request_builder.review(&own, UserInfo::stranger(), &mut Written::default()));
            reviews.extend(std::iter::successors(first, controllers::next));
            reviews.iter().for_each(|review| required_fields::outline(&review.old_object).hash(&mut frame));
        }
        KeyPart::Model(model) => {
            let options =
                RequestOptions { model: Some(model), in_init: true, no_tolerations: true, ..RequestOptions::default() };
            let (template, namespace) = (options.template(cluster, json!({})), cluster.workloads[model].namespace);
            let (spec, text) = (&template["spec"], template.to_string());
            let account = automount(namespace, spec["serviceAccountName"].as_str().unwrap_or("default"));
            (account, &spec["automountServiceAccountToken"], template["metadata"] == json!({})).hash(&mut frame);
            (
                ["hostPath", defaults::TOKEN_PATH, NAME].map(|word| text.contains(word)),
                required_fields::outline(&template),
            )
                .hash(&mut frame);
            let mut pod = template.clone();
            let name = &cluster.namespaces[namespace].name;
            json_patch::merge(&mut pod, &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": name}}));
            defaults::fill(cluster, &mut pod);
            templates.extend([template, pod]);
        }
        KeyPart::Account(account) => {
            let (account, name) = (&cluster.identities[account], cluster.identities[account].principal.short_name());
            (account.automount, name == "default").hash(&mut frame);
            templates.push(json!({"spec": {"serviceAccountName": name, "serviceAccount": name}}));
        }
        KeyPart::Secret(secret) => {
            let name = &cluster.secrets[secret].name;
            (name == "default").hash(&mut frame);
            let (containers, volume) =
                (json!([{"envFrom": [{"secretRef": {"name": name}}]}]), json!({"secretName": name}));
            let spec = json!({"containers": containers, "initContainers": containers, "volumes": [{"secret": volume}]});
            templates.push(json!({"spec": spec}));
        }
        KeyPart::Node(node) => {
            let node = &cluster.nodes[node];
            node.taints.is_empty().hash(&mut frame);
            let aims = [NodeTargeting::NodeName, NodeTargeting::Selector, NodeTargeting::Affinity];
            templates.extend(aims.map(|aim| json!({"spec": aim.at(cluster, &node.name)})));
        }
    }
    (frame, reviews, templates)
}
