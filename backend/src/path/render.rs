//! A path with its evidence, rendered on demand from a `RawPath`. `report::json` has its public JSON form.

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::kubectl;
use super::raw_path::{RawPath, RawStep};
use crate::admission::PolicySet;
use crate::admission::request::api_request::EACH_NODE;
use crate::admission::{
    AdmissionResult, Chain, Guard, Outcome, PatchType, Request, UserAndGroups, Verdict, with_large_stack,
};
use crate::attack::request_options::RequestOptions;
use crate::attack::step_context::{RequestPlan, StepContext, UsedPermission};
use crate::attack::technique::{Status, Technique, Variant};
use crate::attack::{Fact, Reliance};
use crate::authz::{Evidence, Rbac, Reference, Verb};
use crate::graph::Graph;
use crate::model::Name;
use crate::probe::{DryRun, DryRunResult};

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
    pub definition: &'static Technique,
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
const STEPS_ON_ONE_STACK: usize = 64;

const PROVED: &str =
    "the denial holds for every form of the request, whatever the attacker chooses for its other fields";

/// What a step depends on if its verdicts, evaluated afresh for this very path, are not those that the graph has.
pub const VERDICTS_DIFFER: &str =
    "admission must allow it: its verdict on this request differs from that on a similar one";

impl PathStep {
    pub fn denials(&self) -> impl Iterator<Item = &GuardVerdict> {
        self.guards.iter().filter(|guard| self.status == Status::Blocked && guard.verdict == Outcome::Denied)
    }
}

impl RawPath {
    pub fn render(&self, renderer: Renderer<'_>, from: Vec<Name>, to: Name) -> Path {
        self.with_steps(from, to, self.rendered_steps(renderer))
    }

    /// The path's status is that of its rendered steps, which follows their verdicts.
    pub fn with_steps(&self, from: Vec<Name>, to: Name, steps: Vec<PathStep>) -> Path {
        let has_changed = steps.iter().any(|step| step.depends_on == Some(VERDICTS_DIFFER));
        let status = match steps.iter().map(|step| step.status).max() {
            Some(weakest) if has_changed => weakest,
            _ => self.status,
        };
        Path { status, from, to, steps }
    }

    pub fn rendered_steps(&self, renderer: Renderer<'_>) -> Vec<PathStep> {
        render(&self.steps, renderer)
    }

    /// The steps of many paths, on all cores. Most paths end alike, and a step that several have is rendered once.
    pub fn render_steps(paths: &[&Self], renderer: Renderer<'_>) -> Vec<Vec<PathStep>> {
        let mut distinct: IndexSet<RawStep, FxBuildHasher> = IndexSet::default();
        let mut places: Vec<Vec<usize>> = Vec::new();
        for path in paths {
            places.push(path.steps.iter().map(|step| distinct.insert_full(step.out_of_its_path()).0).collect());
        }
        let distinct = Vec::from_iter(distinct);
        let rendered: Vec<_> =
            distinct.par_chunks(STEPS_ON_ONE_STACK).flat_map_iter(|steps| render(steps, renderer)).collect();
        let in_its_path = |(step, &place): (&RawStep, &usize)| PathStep {
            needs: step.needs.clone(),
            alternatives: step.rendered_alternatives(),
            ..rendered[place].clone()
        };
        paths
            .par_iter()
            .zip(&places)
            .map(|(path, places)| path.steps.iter().zip(places).map(in_its_path).collect())
            .collect()
    }
}

/// One dry run serves all the steps, since it caches what they have in common.
fn render(steps: &[RawStep], renderer: Renderer<'_>) -> Vec<PathStep> {
    let dry_run = DryRun::new(Chain::explaining(renderer.rbac, renderer.policies));
    with_large_stack(|| steps.iter().map(|step| step.render(&dry_run, renderer)).collect())
}

impl RawStep {
    fn out_of_its_path(&self) -> Self {
        Self { needs: Vec::new(), alternatives: Vec::new(), keys: Vec::new(), ..self.clone() }
    }

    fn rendered_alternatives(&self) -> Vec<Alternative> {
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
        StepContext::new(rbac, self.targets, actor, &self.uses, options, self.removal.as_deref())
    }

    /// Why each of the step's permissions is held.
    pub fn grants(&self, rbac: Rbac<'_>) -> Vec<Evidence> {
        self.uses.iter().filter_map(|used| grant(rbac, used)).collect()
    }

    /// The guards whose verdicts on it are unknown.
    pub fn unknown(&self, renderer: Renderer<'_>) -> Vec<Guard> {
        let options = self.options.as_deref().cloned().unwrap_or_default();
        let dry_run = DryRun::new(Chain::deciding(renderer.rbac, renderer.policies));
        let result = with_large_stack(|| dry_run.run(&self.context(renderer.rbac, &options), self.variant));
        let verdicts = result.into_iter().flat_map(|result| result.admission.verdicts);
        verdicts.filter(|verdict| verdict.outcome == Outcome::Unknown).map(|verdict| verdict.guard).collect()
    }

    fn render(&self, dry_run: &DryRun<'_>, renderer: Renderer<'_>) -> PathStep {
        let Renderer { rbac, policies, .. } = renderer;
        let cluster = rbac.cluster;
        let technique = self.variant.technique;
        let options = self.options.as_deref().cloned().unwrap_or_default();
        let context = self.context(rbac, &options);
        let result = dry_run.run(&context, self.variant);
        debug_assert!(result.is_some(), "{}/{} has no plan for {:?}", technique.id, self.variant.id, self.targets);
        let DryRunResult { plan, admission } = result.unwrap_or_else(|| DryRunResult {
            plan: RequestPlan::new(technique.title.to_owned(), []),
            admission: AdmissionResult::default(),
        });
        let mut verdicts = admission.verdicts;
        for verdict in &mut verdicts {
            if verdict.denies_or_may_deny() && self.removed.contains(&verdict.guard) {
                verdict.outcome = Outcome::Removed;
            }
        }
        verdicts.sort_by_key(|verdict| verdict.outcome);
        let (status, depends_on) = if self.agrees_with(&verdicts) {
            (self.status, self.precondition)
        } else {
            (Status::Possible, Some(VERDICTS_DIFFER))
        };
        let mut evidence = self.grants(rbac);
        evidence.extend(plan.evidence);
        if status == Status::Blocked
            && !self.variant.respawns
            && self.refusing.iter().any(|guard| guard.policy().is_some())
        {
            evidence.push(Evidence::note(PROVED.to_owned()));
        }
        let guards = verdicts.into_iter().map(|verdict| GuardVerdict {
            guard: policies.title(cluster, verdict.guard),
            engine: policies.engine(verdict.guard),
            object: policies.object(cluster, verdict.guard).map(|object| Reference::to(cluster, object)),
            fails_open: verdict.fails_open,
            verdict: verdict.outcome,
            message: verdict.message,
        });
        PathStep {
            technique: technique.id,
            variant: self.variant.id,
            actor: self.actor.clone(),
            status,
            depends_on,
            summary: plan.summary,
            definition: technique,
            relies_on: self.variant.relies_on(),
            result: self.gives.name(cluster).map_or_else(|| renderer.title(self.gives), String::from),
            yields: self.gives.name(cluster),
            node: self.targets.node.map(|node| cluster.node_name(node)),
            workload: context.workload_title(),
            needs: self.needs.clone(),
            evidence,
            guards: guards.collect(),
            requests: plan.requests.into_iter().map(SentRequest::from).collect(),
            alternatives: self.rendered_alternatives(),
            remedy: technique.remedy,
        }
    }

    /// An `open` step has no guard in its way, and a `blocked` one has a denial.
    fn agrees_with(&self, verdicts: &[Verdict]) -> bool {
        match self.status {
            Status::Open => !verdicts.iter().any(Verdict::denies_or_may_deny),
            Status::Blocked => verdicts.iter().any(|verdict| verdict.outcome == Outcome::Denied),
            Status::Possible | Status::None => true,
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
