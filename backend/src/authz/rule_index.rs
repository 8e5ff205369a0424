//! Each role's rules, and which of them concern a resource. An aggregated role may have thousands, of which few do.

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::aggregation::RuleId;
use super::resource::Resource;
use super::rule::{concerns, is_unlimited};
use crate::model::{Cluster, RoleId, Rule, Table};

/// Indexes a role's rules.
type Position = u32;

/// Where roles have one rule.
type Places = Vec<(RoleId, Position)>;

/// For each role that has rules on some resource, their positions in order.
type RulesOnResource = FxHashMap<RoleId, Vec<Position>>;

#[derive(Debug)]
pub struct RuleIndex {
    of_roles: Table<RoleId, Vec<RuleId>>,
    /// Thousands of roles repeat a few hundred rules. This has one of each, with the places where roles have it.
    distinct: Vec<(RuleId, Places)>,
    /// The first rule of each role that allows every verb on every resource.
    unlimited: Table<RoleId, Option<RuleId>>,
    /// Filled for each resource when it is first asked about.
    by_resource: RwLock<FxHashMap<Resource, Arc<RulesOnResource>>>,
}

/// The rules of every role on one resource.
pub struct RulesOn<'a> {
    of_roles: &'a Table<RoleId, Vec<RuleId>>,
    positions: Arc<RulesOnResource>,
}

impl RuleIndex {
    pub fn new(cluster: &Cluster, of_roles: Table<RoleId, Vec<RuleId>>) -> Self {
        let mut distinct: FxHashMap<&Rule, (RuleId, Places)> = FxHashMap::default();
        for (role, own) in of_roles.iter() {
            for (position, &id) in (0..).zip(own) {
                distinct.entry(id.rule(cluster)).or_insert((id, Vec::new())).1.push((role, position));
            }
        }
        let unlimited =
            of_roles.rows().map(|own| own.iter().copied().find(|id| is_unlimited(id.rule(cluster)))).collect();
        Self { distinct: distinct.into_values().collect(), of_roles, unlimited, by_resource: RwLock::default() }
    }

    pub fn of(&self, role: RoleId) -> &[RuleId] {
        &self.of_roles[role]
    }

    pub fn unlimited(&self, role: RoleId) -> Option<RuleId> {
        self.unlimited[role]
    }

    pub fn on(&self, cluster: &Cluster, resource: Resource) -> RulesOn<'_> {
        let known = self.by_resource.read().unwrap_or_else(PoisonError::into_inner).get(&resource).cloned();
        let positions = known.unwrap_or_else(|| {
            let found = Arc::new(self.find(cluster, resource));
            self.by_resource.write().unwrap_or_else(PoisonError::into_inner).insert(resource, found.clone());
            found
        });
        RulesOn { of_roles: &self.of_roles, positions }
    }

    fn find(&self, cluster: &Cluster, resource: Resource) -> RulesOnResource {
        let mut found = RulesOnResource::default();
        for (_, places) in self.distinct.iter().filter(|(id, _)| concerns(id.rule(cluster), resource)) {
            for &(role, position) in places {
                found.entry(role).or_default().push(position);
            }
        }
        found.values_mut().for_each(|positions| positions.sort_unstable());
        found
    }
}

impl RulesOn<'_> {
    pub fn of(&self, role: RoleId) -> impl Iterator<Item = RuleId> {
        self.positions(role).iter().map(move |&position| self.of_roles[role][position as usize])
    }

    /// In no order.
    pub fn roles(&self) -> impl Iterator<Item = RoleId> {
        self.positions.keys().copied()
    }

    /// The role's rules on any of several resources, in the role's order.
    pub fn of_any(all: &[Self], role: RoleId) -> Vec<RuleId> {
        let Some(first) = all.first() else { return Vec::new() };
        let mut positions: Vec<Position> = all.iter().flat_map(|rules| rules.positions(role)).copied().collect();
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().map(|position| first.of_roles[role][position as usize]).collect()
    }

    fn positions(&self, role: RoleId) -> &[Position] {
        self.positions.get(&role).map_or(&[], Vec::as_slice)
    }
}
