//! Gatekeeper: constraints, the templates that they fill in, and mutators.

mod constraint;
pub mod ignore_label;
mod installation;
mod location;
mod matcher;
mod mutators;
mod removals;
mod template;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::admission::policy::Policy;
use crate::model::Cluster;
use constraint::Constraint;
use installation::Installation;
use template::CONSTRAINTS_GROUP;

pub fn load(cluster: &Cluster) -> Vec<Box<dyn Policy>> {
    let installation = Arc::new(Installation::new(cluster));
    let templates = template::all(cluster, &installation);
    let mut policies = mutators::load(cluster, &installation);
    for id in cluster.objects.ids().filter(|&id| &*cluster.objects[id].key.group == CONSTRAINTS_GROUP) {
        let template = templates.get(&*cluster.objects[id].key.kind).cloned();
        policies.push(Box::new(Constraint::new(cluster, id, template, installation.clone())));
    }
    policies
}
