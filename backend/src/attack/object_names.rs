//! Names that a policy may exempt, but under which the attacker cannot create the object.

use super::fact::Fact;
use super::offers::Offers;
use super::request_options::RequestOptions;
use super::step::Step;
use super::step_context::UsedPermission;
use crate::authz::Verb;
use crate::model::Kind;

/// A CronJob and a StatefulSet add 11 characters to their names, in a label's value of at most 63.
const MAX_PREFIX: usize = 52;

/// Whether a controller of this name would be refused, or could make no pod.
pub fn is_unusable(kind: Kind, name: &str) -> bool {
    match kind {
        Kind::CronJob => name.len() > MAX_PREFIX,
        // Its pods' names are also their host names.
        Kind::StatefulSet => name.len() > MAX_PREFIX || name.contains('.'),
        _ => false,
    }
}

/// The step's precondition, if an object already has the name that the options choose. Verdicts are shared between
/// namespaces, so this is no part of them.
pub fn precondition(
    offers: &Offers<'_>,
    step: &Step,
    options: &RequestOptions,
    gives: &[Fact],
) -> Option<&'static str> {
    let name = options.name()?;
    let cluster = offers.cluster;
    let namespace = step.targets.or(gives.first()?.targets(cluster)).namespace;
    let is_taken = |used: &UsedPermission| {
        let resource = used.permission.access.resource;
        let namespace = match namespace {
            _ if !resource.namespaced => "",
            Some(namespace) => cluster.namespaces[namespace].name.as_str(),
            None => return false,
        };
        let kind = offers.policies.discovery.kind(resource);
        used.verb == Verb::Create
            && resource.subresource.is_empty()
            && kind.is_some_and(|kind| cluster.object(resource.group, kind, namespace, name).is_some())
    };
    let uses = offers.uses(&step.needs, &[]);
    uses.iter().any(is_taken).then_some("the object that has this name must go, or another name must pass")
}
