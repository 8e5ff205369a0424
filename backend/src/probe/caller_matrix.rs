//! The callers for whom a step is judged, and how it fares with each. Whoever has the permissions fares as the worst of
//! their holders does, and each class that fares better has a way of its own.

use super::bypass_search::BypassSearch;
use super::caller_classes::Watchers;
use super::dry_run::RequestShape;
use super::outcome::{AdmissionOutcome, Tried};
use crate::admission::Denial;
use crate::attack::Step;
use crate::attack::fact::{CallersId, FactId};
use crate::attack::node_claims::{OtherToken, reads_claims};
use crate::attack::offers::Offers;
use crate::attack::request_options::RequestOptions;
use crate::attack::step_context::{StepContext, UsedPermission};
use crate::attack::step_targets::StepTargets;
use crate::model::IdentityId;

/// A step with several callers is judged for at most this many combinations of their classes.
const MAX_COMBINATIONS: usize = 256;

/// A step's needs, with the caller where that matters, and what stands in its way then.
pub type Ways = Vec<(Vec<FactId>, AdmissionOutcome)>;

/// A class for each need that has holders.
type Combination = Vec<Option<CallersId>>;

struct Sender {
    uses: Vec<UsedPermission>,
    actor: Option<IdentityId>,
}

/// A class that can be given one of the needs, through any of the gifts.
struct Recipient {
    need: usize,
    class: CallersId,
    gifts: Vec<FactId>,
    sender: Sender,
}

/// A class that holds the first need, and whose accounts could send the step with another of their tokens.
struct TokenHolder {
    /// It stands for the others, which policies treat alike.
    account: IdentityId,
    class: CallersId,
    /// Its place among the panel's holders.
    holder: usize,
    sender: Sender,
}

pub struct CallerMatrix {
    holders: Vec<(Combination, Sender)>,
    /// Whether each need's holders are of several classes.
    is_mixed: Vec<bool>,
    recipients: Vec<Recipient>,
    token_holders: Vec<TokenHolder>,
}

/// How one example of the step fares.
#[derive(Default)]
pub struct Results {
    worst: Vec<AdmissionOutcome>,
    /// By their places in the panel.
    better: Vec<(usize, Vec<AdmissionOutcome>)>,
    when_given: Vec<(usize, AdmissionOutcome)>,
    with_other_token: Vec<(usize, AdmissionOutcome)>,
    pub denials: Vec<Denial>,
}

impl CallerMatrix {
    pub fn uses(&self) -> impl Iterator<Item = &UsedPermission> {
        self.holders.iter().take(1).flat_map(|(_, sender)| &sender.uses)
    }

    pub fn hear(&self, fitter: &BypassSearch<'_>, step: &Step, targets: StepTargets, launches: bool) -> Results {
        let (Some(variant), rbac, options) = (step.variant(), fitter.trial.chain.rbac, &RequestOptions::default())
        else {
            return Results::default();
        };
        let mut denials = Vec::new();
        let mut openings = |Sender { uses, actor }: &Sender| {
            let context = StepContext {
                rbac,
                cluster: rbac.cluster,
                targets,
                actor: *actor,
                uses,
                options,
                removal: step.removal.as_deref(),
            };
            let (openings, more) = fitter.openings(&context, variant, launches);
            denials.extend(more);
            openings
        };
        let least = |openings: &[AdmissionOutcome]| openings.iter().map(AdmissionOutcome::cost).min();
        let all: Vec<Vec<AdmissionOutcome>> = self.holders.iter().map(|(_, sender)| openings(sender)).collect();
        let worst = all.iter().rev().max_by_key(|own| least(own)).cloned().unwrap_or_default();
        let with_other_token = if launches { Vec::new() } else { self.try_other_tokens(fitter, step, targets, &all) };
        let better = all.into_iter().enumerate().filter(|(_, own)| *own != worst).collect();

        // An identity that a policy lets by may be given the permission.
        let (is_hindered, mut when_given) = (worst.iter().all(AdmissionOutcome::meets_a_policy), Vec::new());
        for (place, recipient) in self.recipients.iter().enumerate().filter(|_| is_hindered) {
            let easier = openings(&recipient.sender).into_iter().filter(|own| Some(own.cost()) < least(&worst));
            when_given.extend(easier.map(|opening| (place, opening)));
        }
        Results { worst, better, when_given, with_other_token, denials }
    }

    /// Judges the step again with other tokens, where a policy refuses an account's own. `outcomes` are the holders'.
    fn try_other_tokens(
        &self,
        fitter: &BypassSearch<'_>,
        step: &Step,
        targets: StepTargets,
        outcomes: &[Vec<AdmissionOutcome>],
    ) -> Vec<(usize, AdmissionOutcome)> {
        let rbac = fitter.trial.chain.rbac;
        let judge = |Sender { uses, actor }: &Sender, options: RequestOptions| {
            let removal = step.removal.as_deref();
            let context =
                StepContext { rbac, cluster: rbac.cluster, targets, actor: *actor, uses, options: &options, removal };
            let attempt = fitter.trial.attempt(&context, step.variant()?)?;
            Some(Tried::new(options, RequestShape::of(&attempt.script), attempt.judgement).opening)
        };
        let mut easier = Vec::new();
        for (place, TokenHolder { account, holder, sender, .. }) in self.token_holders.iter().enumerate() {
            if !outcomes[*holder].iter().all(AdmissionOutcome::meets_a_policy) {
                continue;
            }
            for refused in &outcomes[*holder] {
                for token in [OtherToken::ForTargetNode(*account), OtherToken::Unbound(*account)] {
                    let outcome = judge(sender, RequestOptions { token: Some(token), ..refused.options.clone() });
                    easier.extend(outcome.filter(|own| own.cost() < refused.cost()).map(|own| (place, own)));
                }
            }
        }
        easier
    }
}

impl Offers<'_> {
    pub fn panel(&mut self, step: &Step, watchers: &Watchers) -> CallerMatrix {
        let classes: Vec<_> = step.needs.iter().map(|&need| self.holder_classes(need, watchers)).collect();
        let mut combinations: Vec<Combination> = vec![Vec::new()];
        for own in &classes {
            let choices: Vec<_> = if own.is_empty() { vec![None] } else { own.iter().copied().map(Some).collect() };
            let longer =
                combinations.iter().flat_map(|start| choices.iter().map(move |&class| [&start[..], &[class]].concat()));
            combinations = longer.take(MAX_COMBINATIONS).collect();
        }
        let recipients = (0..step.needs.len()).flat_map(|need| self.recipients(step, need, &combinations[0], watchers));
        CallerMatrix {
            recipients: recipients.collect(),
            token_holders: self.token_holders(step, &combinations, watchers),
            is_mixed: classes.iter().map(|own| own.len() > 1).collect(),
            holders: combinations.into_iter().map(|own| (own.clone(), self.sender(step, &own))).collect(),
        }
    }

    fn token_holders(&mut self, step: &Step, combinations: &[Combination], watchers: &Watchers) -> Vec<TokenHolder> {
        if self.tracked_accounts.is_empty() || !watchers.iter().any(|&policy| reads_claims(self.admission(), policy)) {
            return Vec::new();
        }
        let mut found = Vec::new();
        for (holder, combination) in combinations.iter().enumerate() {
            let Some(&Some(first)) = combination.first() else { continue };
            if let Some(&(account, own_class)) = self.tracked_members(first).first() {
                let mut alone = combination.clone();
                alone[0] = Some(own_class);
                found.push(TokenHolder { account, class: first, holder, sender: self.sender(step, &alone) });
            }
        }
        found
    }

    /// The step's other needs are met by `others`.
    fn recipients(&mut self, step: &Step, need: usize, others: &Combination, watchers: &Watchers) -> Vec<Recipient> {
        let gifts = self.gifts(step.needs[need]);
        if gifts.is_empty() {
            return Vec::new();
        }
        let (everyone, permissions) = (self.all_classes(watchers), self.permissions_of(step.needs[need]));
        let is_confined = |id: IdentityId| {
            self.cluster.identities[id].principal.is_kubelet()
                && permissions.iter().any(|permission| self.rbac.nodes.confines(permission.access))
        };
        let free = everyone
            .iter()
            .filter(|&&class| everyone.len() > 1 && !self.representative(class).is_some_and(is_confined));
        let recipient = |&class| {
            let mut combination = others.clone();
            combination[need] = Some(class);
            Recipient { need, class, gifts: gifts.clone(), sender: self.sender(step, &combination) }
        };
        free.map(recipient).collect()
    }

    fn sender(&self, step: &Step, classes: &[Option<CallersId>]) -> Sender {
        let actors: Vec<_> = classes.iter().map(|&class| self.representative(class?)).collect();
        let uses = self.uses(&step.needs, &actors);
        Sender { actor: self.actor(step, &uses), uses }
    }

    pub fn ways(&mut self, step: &Step, panel: &CallerMatrix, results: Results) -> Ways {
        let mut ways: Ways = results.worst.into_iter().map(|opening| (step.needs.clone(), opening)).collect();
        for (place, openings) in results.better {
            let mut needs = step.needs.clone();
            for (index, class) in panel.holders[place].0.iter().enumerate().filter(|&(index, _)| panel.is_mixed[index])
            {
                class.iter().for_each(|&class| needs[index] = self.held_as(needs[index], class));
            }
            ways.extend(openings.into_iter().map(|opening| (needs.clone(), opening)));
        }
        for (place, opening) in results.when_given {
            let (Recipient { need, class, gifts, .. }, mut needs) = (&panel.recipients[place], step.needs.clone());
            needs[*need] = self.given_to(needs[*need], *class, gifts);
            ways.push((needs, opening));
        }
        for (place, opening) in results.with_other_token {
            let mut needs = step.needs.clone();
            needs[0] = self.held_as(needs[0], panel.token_holders[place].class);
            ways.push((needs, opening));
        }
        ways
    }
}
