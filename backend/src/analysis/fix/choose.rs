//! Chooses measures on one graph: closes the footholds, and then drops what is needless.

use std::cmp::Reverse;

use super::choices::Limits;
use super::closer::{Closer, Stuck};
use super::ground::Problem;
use super::measure::Remediation;
use super::trial::{WhatIf, stronger};
use crate::attack::Status;
use crate::authz::Rbac;

/// Measures that leave no foothold a path as strong as `floor`, as far as this graph can tell.
pub fn choose(
    ground: &Problem<'_>,
    statuses: &[Status],
    floor: Status,
    limits: Limits<'_>,
) -> (Vec<Remediation>, Stuck) {
    let mut trial = WhatIf::new(ground);
    let unaccepted = || (0..statuses.len()).filter(|foothold| !ground.question.accepted.contains(foothold));
    let within = |bar: Status| unaccepted().filter(move |&foothold| statuses[foothold] <= bar);
    let mut closer = Closer::new(floor, limits, |_| true);
    let stuck = closer.close(&mut trial, within(floor).collect());
    if !stuck.is_empty() {
        // What cannot be closed must not sway the choice for the rest.
        trial = WhatIf::new(ground);
        closer.close(&mut trial, within(floor).filter(|foothold| !stuck.contains_key(foothold)).collect());
    }
    prune(&mut trial, floor, false);
    if ground.rbac.cluster.secrets.rows().any(|secret| secret.credential.is_some()) {
        let mut closer = Closer::new(Status::Blocked, limits, Remediation::deletes_credential);
        closer.close(&mut trial, within(Status::Blocked).collect());
        prune(&mut trial, floor, false);
        prune(&mut trial, floor, true);
    }
    (trial.applied.into_iter().collect(), stuck)
}

/// The status that a foothold must stay clear of, for a measure to be needless. Any measure is needed if the foothold
/// reopens without it. A credential's deletion costs so little that it is needed if the foothold gains anything at all.
pub fn bar(status: Status, floor: Status, of_credential: bool) -> Option<Status> {
    if of_credential { stronger(status) } else { (status > floor).then_some(floor) }
}

/// The deletions of credentials, or else the other measures, dearest first.
pub fn by_cost<'a>(
    measures: impl IntoIterator<Item = &'a Remediation>,
    rbac: Rbac<'_>,
    credentials: bool,
) -> Vec<Remediation> {
    let of_kind = measures.into_iter().filter(|measure| measure.deletes_credential() == credentials);
    let mut measures: Vec<Remediation> = of_kind.cloned().collect();
    measures.sort_by_cached_key(|measure| Reverse(measure.cost(rbac)));
    measures
}

fn prune(trial: &mut WhatIf<'_>, floor: Status, credentials: bool) {
    let measures = by_cost(&trial.applied, trial.ground.rbac, credentials);
    if measures.is_empty() {
        return;
    }
    let bars = match credentials {
        true => trial.statuses().into_iter().map(stronger).collect(),
        false => vec![Some(floor); trial.ground.starts.len()],
    };
    let watches = trial.watch(&bars);
    for measure in measures {
        trial.drop_if_needless(&measure, &watches);
    }
}
