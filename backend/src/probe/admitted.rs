//! Makes steps of the graph from a job's outcomes.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;

use super::caller_classes::CallerClasses;
use super::job::{Caller, Job, Results};
use super::node_tokens::{NodeTokens, needed_claim, nodes_with_token};
use super::outcome::AdmissionOutcome;
use super::target_classes::TargetClass;
use crate::admission::Denial;
use crate::attack::fact::{CallersId, NodeClaim, NodeSetId};
use crate::attack::offers::Offers;
use crate::attack::request_options::{OtherToken, RequestOptions};
use crate::attack::{Fact, FactId, Step, StepTargets, UNKNOWN_VERDICT, object_names, theft};
use crate::authz::resource::ACCOUNTS;
use crate::model::{Id, NodeId};

type Outcomes = Vec<(Caller, AdmissionOutcome)>;

#[derive(Default)]
pub struct Admitter {
    /// Sets of nodes besides those of the victims' placements.
    node_sets: IndexSet<Vec<NodeId>, FxBuildHasher>,
    tokens: NodeTokens,
}

/// The part of a job's step that some outcomes are for.
struct Part<'j> {
    job: &'j Job,
    step: Step,
    gives: &'j [Fact],
}

impl Admitter {
    /// `results` are by the job's examples. Targets that fare alike stay one step.
    pub fn add(&mut self, offers: &mut Offers<'_>, callers: &mut CallerClasses<'_>, job: Job, results: Vec<Results>) {
        let mut by_example: Vec<Outcomes> = Vec::new();
        for Results { outcomes, denials } in results {
            denials.into_iter().for_each(|denial| note_denial(offers, denial));
            by_example.push(outcomes);
        }
        let Some(first) = by_example.first() else { return offers.add(job.step, job.gives) };
        if by_example.iter().all(|outcomes| outcomes == first) {
            return self.add_part(
                offers,
                callers,
                &Part { job: &job, step: job.step.clone(), gives: &job.gives },
                first,
            );
        }
        let mut alike = IndexMap::<&Outcomes, Vec<&TargetClass>, FxBuildHasher>::default();
        for class in &job.classes {
            if let Some(example) = job.examples.get_index_of(&class.example) {
                alike.entry(&by_example[example]).or_default().push(class);
            }
        }
        for (outcomes, classes) in alike {
            self.add_classes(offers, callers, &job, outcomes, &classes);
        }
    }

    fn add_classes(
        &mut self,
        offers: &mut Offers<'_>,
        callers: &mut CallerClasses<'_>,
        job: &Job,
        outcomes: &Outcomes,
        classes: &[&TargetClass],
    ) {
        let mut step = job.step.clone();
        let held: Vec<NodeId> = classes.iter().flat_map(|class| class.held.iter().copied()).collect();
        if !held.is_empty() {
            let kubelet = self.kubelet_of_any(offers, held);
            match step.needs.iter().position(|&need| matches!(offers.at(need), Fact::KubeletIn(_))) {
                Some(index) => step.needs[index] = kubelet,
                None => step.needs.push(kubelet),
            }
        }
        let complete = classes.iter().filter(|class| class.needs.is_none());
        let gives: Vec<Fact> = complete.flat_map(|class| class.gives.iter().copied()).collect();
        self.add_part(offers, callers, &Part { job, step: step.clone(), gives: &gives }, outcomes);
        for class in classes {
            if let Some(more) = class.needs {
                let mut step = step.clone();
                step.needs.push(offers.fact(more));
                self.add_part(offers, callers, &Part { job, step, gives: &class.gives }, outcomes);
            }
        }
    }

    /// The fact of holding the kubelet of one of the nodes.
    fn kubelet_of_any(&mut self, offers: &mut Offers<'_>, nodes: Vec<NodeId>) -> FactId {
        let (index, is_new) = self.node_sets.insert_full(nodes);
        let fact = Fact::KubeletIn(NodeSetId::new(offers.victims.sets.len() + index));
        if is_new {
            for &node in &self.node_sets[index] {
                if let Some(kubelet) = theft::kubelet(offers, node) {
                    offers.imply(&[kubelet], [fact]);
                }
            }
        }
        offers.fact(fact)
    }

    fn add_part(
        &mut self,
        offers: &mut Offers<'_>,
        callers: &mut CallerClasses<'_>,
        part: &Part<'_>,
        outcomes: &Outcomes,
    ) {
        let matrix = &part.job.callers;
        for (caller, outcome) in outcomes {
            let mut step = part.step.clone();
            // `RequestOptions::extra_permissions` has the order of the needs that are added here.
            if outcome.options.new_account().is_some() {
                let namespace = step.targets.or(part.job.examples[0].targets).namespace;
                let Some(creates) = offers.can(ACCOUNTS.create(), namespace) else { continue };
                step.needs.push(creates);
            }
            match *caller {
                Caller::Anyone => {}
                Caller::Holders(index) => {
                    for (need, class) in step.needs.iter_mut().zip(&matrix.holders[index].classes) {
                        if let Some(class) = *class {
                            *need = callers.held_as(offers, *need, class);
                        }
                    }
                }
                Caller::Recipient(index) => {
                    let recipient = &matrix.recipients[index];
                    step.needs[recipient.need] = callers.given_to(offers, step.needs[recipient.need], recipient.class);
                }
                Caller::Impersonation(index) => {
                    let (way, _) = &matrix.impersonations[index];
                    let Some(impersonates) = way.permission(offers) else { continue };
                    let holder = callers.class_of_one(way.holder);
                    step.needs[0] = callers.held_as(offers, step.needs[0], holder);
                    step.needs.push(impersonates);
                }
                Caller::TokenHolder(index) => {
                    if let (Some((_, class, _)), Some(token)) =
                        (&matrix.holders[index].with_tokens, outcome.options.token)
                    {
                        self.add_with_tokens(offers, callers, &Part { step, ..*part }, outcome, *class, token);
                    }
                    continue;
                }
            }
            add_step(offers, step, outcome, part.gives);
        }
    }

    /// The step was tried for one account of the class. Each of the others needs a token of its own.
    fn add_with_tokens(
        &mut self,
        offers: &mut Offers<'_>,
        callers: &mut CallerClasses<'_>,
        Part { step, gives, .. }: &Part<'_>,
        outcome: &AdmissionOutcome,
        class: CallersId,
        token: OtherToken,
    ) {
        let claims: Vec<NodeClaim> = gives.iter().map(|&fact| needed_claim(offers, token, step, fact)).collect();
        let mut accounts = callers.members(class).to_vec();
        accounts.retain(|account| offers.tracked_accounts.contains(account));
        for account in accounts {
            let own_nodes = nodes_with_token(offers.cluster, account);
            let mut by_claim: IndexMap<NodeClaim, Vec<Fact>, FxBuildHasher> = IndexMap::default();
            for (&fact, &claim) in gives.iter().zip(&claims) {
                // Where the account has no pod, only a way to get its tokens for any node gives one. This keeps the
                // graph from having a step for each pair of an account and a node.
                let is_elsewhere = matches!(claim, NodeClaim::Node(node) if !own_nodes.contains(&node));
                by_claim.entry(if is_elsewhere { NodeClaim::Any } else { claim }).or_default().push(fact);
            }
            let mut outcome = outcome.clone();
            outcome.options.token = Some(OtherToken { account, ..token });
            let alone = callers.class_of_one(account);
            let as_account = callers.held_as(offers, step.needs[0], alone);
            for (claim, gives) in by_claim {
                for (token, precondition) in self.tokens.ways_to_have(offers, account, claim) {
                    let mut step = Step { precondition: step.precondition.or(precondition), ..step.clone() };
                    step.needs[0] = as_account;
                    step.needs.push(token);
                    add_step(offers, step, &outcome, &gives);
                }
            }
        }
    }
}

fn note_denial(offers: &mut Offers<'_>, Denial { guard, request }: Denial) {
    let known = offers.denied_requests.entry(guard).or_default();
    if known.iter().all(|other| other.target != request.target) {
        known.push(request);
    }
}

/// An unknown verdict makes two steps: one that is `possible`, and one that needs that guard out of the way.
fn add_step(offers: &mut Offers<'_>, mut step: Step, outcome: &AdmissionOutcome, gives: &[Fact]) {
    let AdmissionOutcome { denied, unknown, precondition, options, pod } = outcome;
    if *options != RequestOptions::default() {
        step.options = Some(Arc::new(options.clone()));
    }
    if let Some(pod) = *pod {
        step.targets = StepTargets::pod(offers.cluster, pod).or(step.targets);
    }
    step.precondition = step.precondition.or(*precondition);
    step.precondition = step.precondition.or_else(|| object_names::precondition(offers, &step, options, gives));
    step.needs.extend(denied.iter().map(|&guard| offers.fact(Fact::GuardOff(guard))));
    if !unknown.is_empty() {
        offers.add(
            Step { precondition: step.precondition.or(Some(UNKNOWN_VERDICT)), ..step.clone() },
            gives.iter().copied(),
        );
        step.needs.extend(unknown.iter().map(|&guard| offers.fact(Fact::GuardOff(guard))));
    }
    if unknown.is_empty() || step.precondition.is_none() {
        offers.add(step, gives.iter().copied());
    }
}
