//! A path with its evidence, as the JSON export and the pages show it. It is made on demand from an outline.

use serde::Serialize;
use serde_json::Value;

use super::outline::{Move, Outline};
use super::scene::{Scene, Use};
use super::technique::{Status, Technique};
use super::{Graph, kubectl};
use crate::admission::request::EACH_NODE;
use crate::admission::{PatchType, Persona, Request};
use crate::cluster::Name;
use crate::rbac::{Evidence, Rbac, Reference, Verb};

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Path {
    pub status: Status,
    pub from: Vec<Name>,
    pub to: Name,
    pub steps: Vec<PathStep>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PathStep {
    pub technique: &'static str,
    pub variant: &'static str,
    pub actor: Name,
    pub status: Status,
    /// What the snapshot cannot settle, for a step that is `possible`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depends_on: Option<&'static str>,
    pub summary: String,
    #[serde(skip)]
    pub about: &'static Technique,
    /// What the attacker has after it, in words.
    pub result: String,
    /// What it makes the attacker hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yields: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    pub needs: Vec<usize>,
    pub evidence: Vec<Evidence>,
    pub requests: Vec<SentRequest>,
    pub guards: Vec<GuardVerdict>,
    pub alternatives: Vec<Alternative>,
    pub remedy: &'static str,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SentRequest {
    pub actor: Option<Name>,
    pub verb: Verb,
    pub resource: String,
    pub method: &'static str,
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch_type: Option<PatchType>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub for_each: Option<ForEach>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impersonate: Option<Persona>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate_for: Option<Persona>,
    pub kubectl: String,
    #[serde(skip)]
    pub typed: Request,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ForEach {
    pub placeholder: &'static str,
    pub resource: &'static str,
    pub field_selector: String,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct GuardVerdict {
    pub guard: String,
    /// Where the guard is written down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<Reference>,
    /// It lets requests through while its server is down.
    #[serde(rename = "failsOpen")]
    pub fails_open: bool,
    pub verdict: Outcome,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Allowed,
    Denied,
    /// It would deny, but an earlier step takes it out of the way.
    Removed,
    /// The snapshot cannot settle it.
    Unknown,
    /// It only audits the request, or may change it in a way that is not known.
    Noted,
    /// It is about such requests, but does not get this one.
    Skipped,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Alternative {
    pub technique: &'static str,
    pub variant: &'static str,
    pub actor: Name,
    pub status: Status,
}

/// The doubt of a step that only a guard's verdict leaves open.
pub const UNKNOWN_VERDICT: &str = "a guard whose verdict is unknown must admit it";

impl Outline {
    pub fn render(&self, rbac: Rbac<'_>, graph: &Graph, from: Vec<Name>, to: Name) -> Path {
        Path { status: self.status, from, to, steps: self.moves.iter().map(|step| step.render(rbac, graph)).collect() }
    }
}

impl Move {
    fn scene<'a>(&'a self, rbac: Rbac<'a>) -> Scene<'a> {
        let actor = match &self.actor {
            Name::Identity(principal) => rbac.cluster.identity(principal),
            _ => None,
        };
        Scene { rbac, cluster: rbac.cluster, cast: self.cast, actor, uses: &self.uses }
    }

    /// Why each of the move's permissions is held.
    pub fn grants(&self, rbac: Rbac<'_>) -> Vec<Evidence> {
        self.uses.iter().filter_map(|used| grant(rbac, used)).collect()
    }

    pub fn render(&self, rbac: Rbac<'_>, graph: &Graph) -> PathStep {
        let (cluster, scene, technique) = (rbac.cluster, self.scene(rbac), self.variant.technique);
        let script = (self.variant.script)(&scene);
        debug_assert!(script.is_some(), "{}/{} has no script for {:?}", technique.id, self.variant.id, self.cast);
        let (summary, requests, facts) = match script {
            Some(script) => (script.summary, script.requests, script.evidence),
            None => (technique.title.to_owned(), Vec::new(), Vec::new()),
        };
        let guards = scene.verdicts(self.variant, &requests).into_iter().map(|verdict| GuardVerdict {
            guard: verdict.guard.title(cluster),
            object: None,
            fails_open: false,
            verdict: match (verdict.allowed, self.status) {
                (true, _) => Outcome::Allowed,
                (false, Status::Blocked) => Outcome::Denied,
                (false, _) => Outcome::Removed,
            },
            message: verdict.message,
        });
        let alternatives = self.alternatives.iter().map(|(variant, actor, status)| Alternative {
            technique: variant.technique.id,
            variant: variant.id,
            actor: actor.clone(),
            status: *status,
        });
        PathStep {
            technique: technique.id,
            variant: self.variant.id,
            actor: self.actor.clone(),
            status: self.status,
            depends_on: self.doubt,
            summary,
            about: technique,
            result: self.gives.name(cluster).map_or_else(|| graph.title(cluster, self.gives), String::from),
            yields: self.gives.name(cluster),
            node: self.cast.node.map(|node| cluster.node_name(node)),
            workload: scene.workload_title(),
            needs: self.needs.clone(),
            evidence: self.grants(rbac).into_iter().chain(facts).collect(),
            guards: guards.collect(),
            requests: requests.into_iter().map(SentRequest::from).collect(),
            alternatives: alternatives.collect(),
            remedy: technique.remedy,
        }
    }
}

fn grant(rbac: Rbac<'_>, used: &Use) -> Option<Evidence> {
    let (cluster, actor, verb, permission) = (rbac.cluster, used.actor?, used.verb, &used.permission);
    let (name, resource) = (cluster.identity_name(actor), permission.access.resource);
    let claim = format!("{name} may {verb} {resource}{}", permission.extent(cluster));
    Some(match used.grant(rbac) {
        Some(grant) => Evidence::of(cluster, grant, &claim),
        None => Evidence::note(format!("{claim}: an earlier step gives it the role")),
    })
}

impl From<Request> for SentRequest {
    fn from(request: Request) -> Self {
        let for_each = request.each_node_but.as_ref().map(|held| ForEach {
            placeholder: EACH_NODE,
            resource: "nodes",
            field_selector: format!("metadata.name!={held}"),
        });
        Self {
            typed: request.clone(),
            kubectl: kubectl::line(&request),
            resource: request.resource.to_string(),
            method: request.method(),
            path: request.path(),
            patch_type: request.is_change().then_some(request.patch_type),
            for_each,
            actor: request.actor,
            verb: request.verb,
            body: request.body,
            impersonate: request.impersonate,
            certificate_for: request.certificate_for,
        }
    }
}
