//! A path with its evidence, rendered on demand from a `RawPath`. `report::json` has its public JSON form.

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::kubectl;
use super::raw_path::{RawPath, RawStep};
use crate::admission::PolicySet;
use crate::admission::request::api_request::EACH_NODE;
use crate::admission::{Chain, Guard, Outcome, PatchType, Request, UserAndGroups, with_large_stack};
use crate::attack::request_options::RequestOptions;
use crate::attack::step_context::{StepContext, UsedPermission};
use crate::attack::technique::{Status, Technique, Variant};
use crate::attack::{Fact, Reliance};
use crate::authz::{Evidence, Rbac, Reference, Verb};
use crate::graph::Graph;
use crate::model::Name;
use crate::probe::dry_run::{DryRun, DryRunResult};

#[derive(Clone, Debug)]
pub struct Path {
    pub status: Status,
    pub from: Vec<Name>,
    pub to: Name,
    pub steps: Vec<PathStep>,
}

#[derive(Clone, Debug)]
pub struct PathStep {
    pub technique: &'static str,
    pub variant: &'static str,
    pub actor: Name,
    pub status: Status,
    /// What the snapshot cannot settle, for a step that is `possible`.
    pub depends_on: Option<&'static str>,
    pub summary: String,
    pub about: &'static Technique,
    pub relies_on: Reliance,
    /// What the attacker has after it, in words.
    pub result: String,
    /// What it makes the attacker hold.
    pub yields: Option<Name>,
    pub node: Option<Name>,
    pub workload: Option<String>,
    pub needs: Vec<usize>,
    pub evidence: Vec<Evidence>,
    pub requests: Vec<SentRequest>,
    pub guards: Vec<GuardVerdict>,
    pub alternatives: Vec<Alternative>,
    pub remedy: &'static str,
}

#[derive(Clone, Debug)]
pub struct SentRequest {
    pub actor: Option<Name>,
    pub verb: Verb,
    pub resource: String,
    pub method: &'static str,
    pub path: String,
    pub body: Option<Value>,
    pub patch_type: Option<PatchType>,
    pub for_each: Option<ForEach>,
    pub impersonate: Option<UserAndGroups>,
    pub certificate_for: Option<UserAndGroups>,
    pub kubectl: String,
    pub typed: Request,
}

#[derive(Clone, Debug)]
pub struct ForEach {
    pub placeholder: &'static str,
    pub resource: &'static str,
    pub field_selector: String,
}

#[derive(Clone, Debug)]
pub struct GuardVerdict {
    pub guard: String,
    pub engine: crate::admission::policy::Engine,
    /// Where the guard is written down.
    pub object: Option<Reference>,
    /// It lets requests through while its server is down.
    pub fails_open: bool,
    pub verdict: Outcome,
    pub message: String,
}

#[derive(Clone, Debug)]
pub struct Alternative {
    pub technique: &'static str,
    pub variant: &'static str,
    pub actor: Name,
    pub status: Status,
}

/// What it takes to put facts and paths into words.
#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub rbac: Rbac<'a>,
    pub graph: &'a Graph,
    pub policies: &'a PolicySet,
}

impl Renderer<'_> {
    /// What the fact says, in a few words.
    pub fn title(self, fact: Fact) -> String {
        let cluster = self.rbac.cluster;
        match fact {
            Fact::GuardOff(guard) => format!("{} is out of the way", self.policies.title(cluster, guard)),
            Fact::CanAs(need, _) => format!("{}, as one of some callers", self.title(self.graph.fact(need))),
            _ => fact.title(cluster, |permission| self.graph.permission(permission).title(cluster)),
        }
    }
}

/// Policies run on a large stack, which is slow to set up.
const MOVES_ON_ONE_STACK: usize = 64;

const SEARCHED: &str =
    "no other form of the request gets through either, nor any name, label or image that the policy mentions";

impl PathStep {
    pub fn denials(&self) -> impl Iterator<Item = &GuardVerdict> {
        self.guards.iter().filter(|guard| self.status == Status::Blocked && guard.verdict == Outcome::Denied)
    }
}

impl RawPath {
    pub fn render(&self, renderer: Renderer<'_>, from: Vec<Name>, to: Name) -> Path {
        Path { status: self.status, from, to, steps: self.steps(renderer) }
    }

    pub fn steps(&self, renderer: Renderer<'_>) -> Vec<PathStep> {
        render(&self.moves, renderer)
    }

    /// The steps of many paths, on all cores. Most paths end alike, and a move that several have is rendered once.
    pub fn render_steps(outlines: &[&Self], renderer: Renderer<'_>) -> Vec<Vec<PathStep>> {
        let mut distinct: IndexSet<RawStep, FxBuildHasher> = IndexSet::default();
        let places: Vec<Vec<usize>> = (outlines.iter())
            .map(|outline| outline.moves.iter().map(|step| distinct.insert_full(step.out_of_its_path()).0).collect())
            .collect();
        let render = |moves| render(moves, renderer);
        let rendered: Vec<_> = Vec::from_iter(distinct).par_chunks(MOVES_ON_ONE_STACK).flat_map_iter(render).collect();
        let step = |(own, &place): (&RawStep, &usize)| PathStep {
            needs: own.needs.clone(),
            alternatives: own.other_ways(),
            ..rendered[place].clone()
        };
        outlines.par_iter().zip(&places).map(|(own, places)| own.moves.iter().zip(places).map(step).collect()).collect()
    }
}

/// One trial serves them all, since it keeps what many have in common.
fn render(moves: &[RawStep], renderer: Renderer<'_>) -> Vec<PathStep> {
    let trial = DryRun::new(Chain::explaining(renderer.rbac, renderer.policies));
    with_large_stack(|| moves.iter().map(|step| step.render(&trial, renderer)).collect())
}

impl RawStep {
    fn out_of_its_path(&self) -> Self {
        Self { needs: Vec::new(), alternatives: Vec::new(), keys: Vec::new(), ..self.clone() }
    }

    fn other_ways(&self) -> Vec<Alternative> {
        let alternative = |&(variant, ref actor, status): &(&'static Variant, Name, Status)| Alternative {
            technique: variant.technique.id,
            variant: variant.id,
            actor: actor.clone(),
            status,
        };
        self.alternatives.iter().map(alternative).collect()
    }

    fn context<'a>(&'a self, rbac: Rbac<'a>, options: &'a RequestOptions) -> StepContext<'a> {
        let actor = match &self.actor {
            Name::Identity(principal) => rbac.cluster.identity(principal),
            _ => None,
        };
        StepContext {
            rbac,
            cluster: rbac.cluster,
            targets: self.targets,
            actor,
            uses: &self.uses,
            options,
            removal: self.removal.as_deref(),
        }
    }

    /// Why each of the move's permissions is held.
    pub fn grants(&self, rbac: Rbac<'_>) -> Vec<Evidence> {
        self.uses.iter().filter_map(|used| grant(rbac, used)).collect()
    }

    /// The guards whose verdicts on it are unknown.
    pub fn unknown(&self, renderer: Renderer<'_>) -> Vec<Guard> {
        let options = self.options.as_deref().cloned().unwrap_or_default();
        let trial = DryRun::new(Chain::deciding(renderer.rbac, renderer.policies));
        let attempt = with_large_stack(|| trial.attempt(&self.context(renderer.rbac, &options), self.variant));
        let verdicts = attempt.into_iter().flat_map(|attempt| attempt.judgement.verdicts);
        verdicts.filter(|verdict| verdict.outcome == Outcome::Unknown).map(|verdict| verdict.guard).collect()
    }

    fn render(&self, trial: &DryRun<'_>, renderer: Renderer<'_>) -> PathStep {
        let rbac = trial.chain.rbac;
        let (options, admission) = (self.options.as_deref().cloned().unwrap_or_default(), renderer.policies);
        let (cluster, context, technique) = (rbac.cluster, self.context(rbac, &options), self.variant.technique);
        let attempt = trial.attempt(&context, self.variant);
        debug_assert!(attempt.is_some(), "{}/{} has no script for {:?}", technique.id, self.variant.id, self.targets);
        let (summary, requests, facts, mut verdicts) = match attempt {
            Some(DryRunResult { script, judgement }) => {
                (script.summary, script.requests, script.evidence, judgement.verdicts)
            }
            None => (technique.title.to_owned(), Vec::new(), Vec::new(), Vec::new()),
        };
        for verdict in
            verdicts.iter_mut().filter(|verdict| verdict.denies_or_may_deny() && self.removed.contains(&verdict.guard))
        {
            verdict.outcome = Outcome::Removed;
        }
        verdicts.sort_by_key(|verdict| verdict.outcome);
        let guards = verdicts.into_iter().map(|verdict| GuardVerdict {
            guard: admission.title(cluster, verdict.guard),
            engine: admission.engine(verdict.guard),
            object: admission.object(cluster, verdict.guard).map(|object| Reference::to(cluster, object)),
            fails_open: verdict.fails_open,
            verdict: verdict.outcome,
            message: verdict.message,
        });
        let is_searched = !self.variant.respawns
            && self.removal.is_none()
            && self.refusing.iter().any(|guard| guard.policy().is_some());
        let searched = is_searched.then(|| Evidence::note(SEARCHED.to_owned()));
        PathStep {
            technique: technique.id,
            variant: self.variant.id,
            actor: self.actor.clone(),
            status: self.status,
            depends_on: self.doubt,
            summary,
            about: technique,
            relies_on: self.variant.relies_on(),
            result: self.gives.name(cluster).map_or_else(|| renderer.title(self.gives), String::from),
            yields: self.gives.name(cluster),
            node: self.targets.node.map(|node| cluster.node_name(node)),
            workload: context.workload_title(),
            needs: self.needs.clone(),
            evidence: self.grants(rbac).into_iter().chain(facts).chain(searched).collect(),
            guards: guards.collect(),
            requests: requests.into_iter().map(SentRequest::from).collect(),
            alternatives: self.other_ways(),
            remedy: technique.remedy,
        }
    }
}

fn grant(rbac: Rbac<'_>, used: &UsedPermission) -> Option<Evidence> {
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
