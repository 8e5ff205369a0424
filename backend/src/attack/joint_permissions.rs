//! The steps that give what one request needs of one caller: a `CanBoth` or a `CanAll`.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::fact::{Fact, FactId, PermissionId, Scope};
use super::offers::Offers;
use super::permissions::is_impersonation;
use crate::model::{IdentityId, Principal, RoleId};

/// An identity has all the permissions, or it has one of two and is given the other.
pub fn steps(offers: &mut Offers<'_>) {
    let mut pairs = Vec::new();
    let mut triples = Vec::new();
    let mut joiner = Joiner::default();
    for (id, fact) in offers.facts() {
        match fact {
            Fact::CanBoth(first, second) => pairs.push((first, second)),
            Fact::CanAll(permissions) => triples.push(permissions),
            Fact::BindableRole(role, scope) => joiner.bindable_roles.entry(scope).or_default().push((role, id)),
            _ => {}
        }
    }
    for triple in triples {
        joiner.join_by_identity(offers, Fact::CanAll(triple), &triple);
    }
    for (first, second) in pairs {
        let both = Fact::CanBoth(first, second);
        joiner.join_by_identity(offers, both, &[first, second]);
        for (held, missing) in [(first, second), (second, first)] {
            let held = offers.fact(Fact::Can(held));
            if let Some(grantable) = joiner.grantable(offers, missing) {
                offers.imply(&[held, grantable], [both]);
            }
        }
    }
}

/// One permission is in many pairs, so what is known of each is kept.
#[derive(Default)]
struct Joiner {
    bindable_roles: FxHashMap<Scope, Vec<(RoleId, FactId)>>,
    grantees: FxHashMap<PermissionId, Rc<BTreeSet<IdentityId>>>,
    grantable: FxHashMap<PermissionId, Option<FactId>>,
}

impl Joiner {
    /// `joint` follows from each identity that has all the permissions in the snapshot.
    fn join_by_identity(&mut self, offers: &mut Offers<'_>, joint: Fact, permissions: &[PermissionId]) {
        let rbac = offers.rbac;
        let needs_credential = is_impersonation(offers.permissions.get(permissions[0]).access);
        for identity in self.candidates(offers, permissions) {
            if permissions.iter().all(|&id| offers.permissions.get(id).is_held_by(rbac, identity)) {
                let holder = if needs_credential { Fact::Credential(identity) } else { Fact::Identity(identity) };
                let holder = offers.fact(holder);
                offers.imply(&[holder], [joint]);
            }
        }
    }

    /// Whoever has them all is a grantee of the rarest one, or is a grantee of another and in a group that has that one.
    fn candidates(&mut self, offers: &mut Offers<'_>, permissions: &[PermissionId]) -> BTreeSet<IdentityId> {
        let identities = &offers.cluster.identities;
        let mut all = Vec::new();
        for &id in permissions {
            let find = || Rc::new(offers.grantees(&offers.permissions.get(id).clone()).into_iter().collect());
            all.push(self.grantees.entry(id).or_insert_with(find).clone());
        }
        let Some(rarest) = all.iter().min_by_key(|grantees| grantees.len()) else { return BTreeSet::new() };
        let mut candidates = BTreeSet::clone(rarest);
        if rarest.iter().any(|&grantee| matches!(identities[grantee].principal, Principal::Group(_))) {
            let is_member = |&&id: &&IdentityId| identities[id].groups.iter().any(|group| rarest.contains(group));
            candidates.extend(all.iter().flat_map(|grantees| grantees.iter()).filter(is_member));
        }
        candidates
    }

    /// The fact of being able to bind a role that has the permission, if there is such a role.
    fn grantable(&mut self, offers: &mut Offers<'_>, id: PermissionId) -> Option<FactId> {
        *self.grantable.entry(id).or_insert_with(|| {
            let permission = offers.permissions.get(id).clone();
            let scopes: BTreeSet<Scope> = [None, permission.scope].into();
            for &(role, bindable) in scopes.iter().filter_map(|scope| self.bindable_roles.get(scope)).flatten() {
                if offers.rbac.role_allows(role, permission.access, permission.name.as_deref()) {
                    offers.imply(&[bindable], [Fact::Grantable(id)]);
                }
            }
            offers.known(Fact::Grantable(id))
        })
    }
}
