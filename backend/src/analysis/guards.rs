//! Each guard, with the paths that it blocks and those who can take it away.

use std::collections::{BTreeMap, BTreeSet};

use super::{Analysis, FootholdKind, Subject};
use crate::admission::Guard;
use crate::admission::policy::{Defect, Engine};
use crate::attack::{Fact, Permission, Status, UNKNOWN_VERDICT, techniques};
use crate::authz::Reference;
use crate::model::{IdentityId, Name};
use crate::path::RawPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Condition {
    /// It has a defect.
    Ineffective,
    /// The snapshot does not show its verdicts.
    Unknown,
    Enforcing,
    /// It only changes requests.
    Mutating,
}

pub struct GuardReport {
    pub guard: Guard,
    pub title: String,
    pub object: Option<Reference>,
    pub condition: Condition,
    pub fails_open: bool,
    pub defects: Vec<Defect>,
    /// The techniques of which it refuses a step, or may.
    pub refuses: BTreeSet<&'static str>,
    /// The footholds whose best path to cluster admin it blocks, leaves in doubt, or is got round on.
    pub blocks: Vec<Name>,
    pub doubts: Vec<Name>,
    pub bypassed: Vec<Name>,
    /// Besides the cluster's administrators, with the first way that each has.
    pub removers: Vec<(Name, String)>,
}

impl Analysis {
    /// Every policy and webhook, and the budgets and levels of Pod Security that are on some foothold's best path.
    pub fn guards(&self) -> &[GuardReport] {
        self.memo.guards.get_or_init(|| self.report_guards())
    }

    fn report_guards(&self) -> Vec<GuardReport> {
        let admission = &self.policies;
        let mut reports: BTreeMap<Guard, GuardReport> = admission
            .policies
            .ids()
            .map(|id| Guard::Policy(id, None))
            .map(|guard| (guard, self.guard(guard)))
            .collect();
        let on_paths: Vec<_> = self.exposure().classes.iter().map(|class| self.guards_on(&class.outline)).collect();
        for row in self.exposure().rows.iter().filter(|row| row.standing != FootholdKind::Expected) {
            for (&guard, &status) in &on_paths[row.class] {
                let report = reports.entry(guard).or_insert_with(|| self.guard(guard));
                let footholds = match status {
                    Status::Blocked => &mut report.blocks,
                    Status::Possible => &mut report.doubts,
                    _ => &mut report.bypassed,
                };
                footholds.push(row.subject.name(&self.cluster));
            }
        }
        let mut removers = BTreeMap::<Guard, BTreeMap<IdentityId, String>>::new();
        for (id, fact) in self.graph.facts() {
            let Fact::GuardOff(guard) = fact else { continue };
            let Some(report) = reports.get_mut(&guard.whole()) else { continue };
            let refused = self.graph.needed_by(id).filter_map(|step| self.graph.steps[step].variant());
            report.refuses.extend(refused.map(|variant| variant.technique.id));
            for step in self.graph.given_by(id).map(|step| &self.graph.steps[step]) {
                let (Some(variant), [need]) = (step.variant(), &step.needs[..]) else { continue };
                let Some(permission) = self.graph.permissions_of(*need).first().map(|&id| self.graph.permission(id))
                else {
                    continue;
                };
                let way = format!("{}: may {}", variant.technique.id, permission.title(&self.cluster));
                let own = removers.entry(guard.whole()).or_default();
                self.ordinary_holders(permission)
                    .for_each(|holder| _ = own.entry(holder).or_insert_with(|| way.clone()));
            }
        }
        for (guard, report) in &mut reports {
            let own = removers.entry(*guard).or_default();
            // A policy that refuses no step has no way round it in the graph.
            for removal in guard.policy().into_iter().flat_map(|policy| admission.removals(self.rbac(), policy)) {
                for permission in techniques::permissions(&self.cluster, &removal) {
                    let way = format!("remove-policy: may {}", permission.title(&self.cluster));
                    self.ordinary_holders(&permission)
                        .for_each(|holder| _ = own.entry(holder).or_insert_with(|| way.clone()));
                }
            }
            report.removers =
                own.iter().map(|(&holder, way)| (self.cluster.identity_name(holder), way.clone())).collect();
        }
        let mut reports: Vec<GuardReport> = reports.into_values().collect();
        reports.sort_by_key(|report| {
            let paths = report.blocks.len() + report.doubts.len() + report.bypassed.len();
            (report.condition != Condition::Ineffective, std::cmp::Reverse(paths), report.condition)
        });
        reports
    }

    fn guard(&self, guard: Guard) -> GuardReport {
        let (cluster, admission) = (&self.cluster, &self.policies);
        let (policy, engine) = (guard.policy(), admission.engine(guard));
        let defects = policy.map(|policy| admission.defects(policy)).unwrap_or_default();
        let condition = match policy.is_none_or(|policy| admission.policies[policy].about().enforced) {
            _ if !defects.is_empty() => Condition::Ineffective,
            false => Condition::Mutating,
            true if engine == Engine::Webhook || policy.is_some_and(|policy| admission.is_unseen(policy)) => {
                Condition::Unknown
            }
            true => Condition::Enforcing,
        };
        GuardReport {
            guard,
            title: admission.title(cluster, guard),
            object: admission.object(cluster, guard).map(|object| Reference::to(cluster, object)),
            condition,
            fails_open: policy.is_some_and(|policy| admission.fails_open(policy)),
            defects,
            refuses: BTreeSet::new(),
            blocks: Vec::new(),
            doubts: Vec::new(),
            bypassed: Vec::new(),
            removers: Vec::new(),
        }
    }

    /// The guards in a path's way, each with the status that it leaves the path.
    fn guards_on(&self, outline: &RawPath) -> BTreeMap<Guard, Status> {
        let mut guards = BTreeMap::new();
        for step in &outline.moves {
            let in_doubt = if step.doubt == Some(UNKNOWN_VERDICT) { step.unknown(self.renderer()) } else { Vec::new() };
            for (list, status) in
                [(&step.removed, Status::Open), (&in_doubt, Status::Possible), (&step.refusing, Status::Blocked)]
            {
                guards.extend(list.iter().map(|guard| (guard.whole(), status)));
            }
        }
        guards
    }

    /// The subjects that a binding gives the permission, but for those that are meant to have everything.
    fn ordinary_holders<'a>(&'a self, permission: &'a Permission) -> impl Iterator<Item = IdentityId> {
        let rbac = self.rbac();
        let bound = self.cluster.bindings.rows().filter(move |binding| {
            let in_scope = binding.namespace.is_none()
                || (permission.access.resource.namespaced && binding.namespace == permission.scope);
            in_scope && rbac.role_allows(binding.role, permission.access, permission.name.as_deref())
        });
        let subjects = bound.flat_map(|binding| binding.subjects.iter().copied());
        subjects.filter(move |&id| {
            rbac.admin_grant(id).is_none() && self.standing(Subject::Identity(id)) != FootholdKind::Expected
        })
    }
}
