//! What a check declares, and how an identity's rules are tested against it.

use std::collections::BTreeMap;

use super::context::Context;
use super::object_test::ObjectTest;
use super::permission::Part;
use super::severity::Severity;
use crate::analysis::config::Assertion;
use crate::analysis::{Settings, Subject};
use crate::attack::mappings::Mappings;
use crate::authz::{Access, Evidence, Held, Resource};
use crate::model::{BindingId, Cluster, IdentityId, Table};
use crate::path::Renderer;

pub struct Check {
    pub id: &'static str,
    pub severity: Severity,
    pub title: &'static str,
    pub explanation: &'static str,
    pub mappings: Mappings,
    pub test: Test,
}

/// Which parts of a check an identity has, one bit each.
pub type Parts = u8;

/// A subject that a check finds in the attack graph, with its evidence.
pub type Found = (Subject, Vec<Evidence>);

pub enum Test {
    /// The subject has every one of these parts.
    Permissions(&'static [Part]),
    /// The identity has this property, and the function gives each reason why.
    Identity(fn(&Context<'_>, IdentityId) -> Vec<Evidence>),
    /// A binding that names the identity has this fault, which the function describes.
    Binding(fn(&Cluster, BindingId, IdentityId) -> Option<String>),
    /// The function finds its subjects in the graph, each with its evidence.
    Graph(fn(Renderer<'_>, &Settings) -> Vec<Found>),
    /// An object meets a custom check's condition.
    Objects(&'static ObjectTest),
    /// The subject has a path to something that it must not reach.
    Boundary(Protected),
}

#[derive(Clone, Copy)]
pub enum Protected {
    Tenants,
    CrownJewels,
    Assertion(&'static Assertion),
}

impl Check {
    pub fn parts(&self) -> &'static [Part] {
        match self.test {
            Test::Permissions(parts) => parts,
            Test::Identity(_) | Test::Binding(_) | Test::Graph(_) | Test::Objects(_) | Test::Boundary(_) => &[],
        }
    }

    pub fn all_parts(&self) -> Parts {
        (1 << self.parts().len().max(1)) - 1
    }

    /// The resources that its permissions are on.
    pub fn resources(&self) -> Vec<Resource> {
        self.parts().iter().flat_map(Part::resources).collect()
    }

    /// The parts that each identity has.
    pub fn parts_of_all(&self, context: &Context<'_>) -> Table<IdentityId, Parts> {
        let rbac = context.rbac;
        let identities = &context.cluster.identities;
        let Test::Permissions(parts) = self.test else {
            return identities.ids().map(|id| Parts::from(!self.evidence(context, id).is_empty())).collect();
        };
        let accesses: Vec<Access> =
            parts.iter().flat_map(|part| part.any_of).map(|permission| permission.access).collect();
        let allowing = rbac.roles_allowing(&accesses);
        let resources = self.resources();
        let of_subject = |subject, is_kubelet| {
            let is_bound = allowing.is_bound_to(context.cluster, subject);
            let rules = if is_bound { rbac.own_rules_on(subject, &resources) } else { Vec::new() };
            let mut held: Parts = 0;
            for (index, part) in parts.iter().enumerate() {
                if part.find(context, rules.iter().copied(), is_kubelet).is_some() {
                    held |= 1 << index;
                }
            }
            held
        };
        // What a group has is worked out once, and not for each of its members.
        let own: Table<IdentityId, Parts> = identities.ids().map(|id| of_subject(id, false)).collect();
        let as_kubelet: BTreeMap<_, _> =
            context.cluster.kubelet_groups().map(|id| (id, of_subject(id, true))).collect();
        let of_identity = |id: IdentityId| {
            let is_kubelet = identities[id].principal.is_kubelet();
            let of = |subject| {
                if is_kubelet {
                    as_kubelet.get(&subject).copied().unwrap_or_else(|| of_subject(subject, true))
                } else {
                    own[subject]
                }
            };
            rbac.subjects(id).map(of).fold(0, |all, more| all | more)
        };
        identities.ids().map(of_identity).collect()
    }

    /// The accesses that the check asks for, and that the rule gives where it applies.
    pub fn accesses_met_by(&self, context: &Context<'_>, held: Held<'_>, is_kubelet: bool) -> Vec<Access> {
        let permissions = self.parts().iter().flat_map(|part| part.any_of);
        let usable = permissions.filter(|permission| !(is_kubelet && context.rbac.nodes.confines(permission.access)));
        let met = usable.filter(|permission| permission.verb(context, held.rule, held.namespace).is_some());
        met.map(|permission| permission.access).collect()
    }

    /// Why the identity has the `index`th part, if it has.
    pub fn part_evidence(&self, context: &Context<'_>, identity: IdentityId, index: usize) -> Option<Evidence> {
        let cluster = context.cluster;
        let part = self.parts().get(index)?;
        let principal = &cluster.identities[identity].principal;
        let rules = context.rbac.held_rules_on(identity, &Vec::from_iter(part.resources()));
        let (grant, verb, access) = part.find(context, rules.into_iter(), principal.is_kubelet())?;
        Some(Evidence::of(cluster, grant, &format!("{principal} may {verb} {}", access.resource)))
    }

    pub fn evidence(&self, context: &Context<'_>, identity: IdentityId) -> Vec<Evidence> {
        let cluster = context.cluster;
        match self.test {
            Test::Permissions(parts) => {
                (0..parts.len()).filter_map(|part| self.part_evidence(context, identity, part)).collect()
            }
            Test::Graph(_) | Test::Objects(_) | Test::Boundary(_) => Vec::new(),
            Test::Identity(describe) => describe(context, identity).into_iter().take(1).collect(),
            Test::Binding(describe) => (cluster.identities[identity].bindings.iter())
                .filter_map(|&id| {
                    Some(Evidence::object(cluster, Some(cluster.bindings[id].object), describe(cluster, id, identity)?))
                })
                .collect(),
        }
    }
}
