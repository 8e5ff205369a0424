//! A generated policy's rule, in no engine's language.

use fastrand::Rng;

use super::names::{self, NameTest, pick};
use super::scopes::{self, Field, Scope, Target};

/// Denies some requests in its scope, unless they are exempt.
pub struct Rule {
    pub scope: &'static Scope,
    pub denies: Denies,
    /// Any one is enough.
    pub exemptions: Vec<Exemption>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Denies {
    Everything,
    /// Pods with any access to the host.
    HostAccess,
    /// The same, but it leaves `privileged` to a mutation.
    HostAccessButPrivileged,
}

#[derive(Clone)]
pub enum Exemption {
    If(Field, NameTest),
    /// The rule denies only what passes the test.
    Unless(Field, NameTest),
    /// The caller's token names the node that is changed, or the node of the pod that is deleted.
    OwnNode,
    /// A condition on the object's labels that the search for a bypass does not solve, which makes a step `possible`.
    Unsolved,
}

impl Rule {
    pub fn generate(rng: &mut Rng, scope: &'static Scope) -> Self {
        let count = pick(rng, &[0, 1, 1, 1, 1, 1, 2, 2]);
        let exemptions = (0..count).map(|_| Exemption::generate(rng, scope)).collect();
        Self::with_exemptions(rng, scope, exemptions)
    }

    pub fn with_exemptions(rng: &mut Rng, scope: &'static Scope, exemptions: Vec<Exemption>) -> Self {
        let denies = if scope.submits_a_pod() && rng.bool() { Denies::HostAccess } else { Denies::Everything };
        Self { scope, denies, exemptions }
    }
}

impl Exemption {
    pub fn generate(rng: &mut Rng, scope: &Scope) -> Self {
        let has_a_node = scope.target == Target::Node || scope.operations == scopes::POD_DELETIONS.operations;
        if has_a_node && rng.u8(..3) == 0 {
            return Self::OwnNode;
        }
        if scope.submits_a_pod() && rng.u8(..8) == 0 {
            return Self::Unsolved;
        }
        let field = pick(rng, scope.fields);
        Self::by_field(rng, scope, field)
    }

    pub fn by_field(rng: &mut Rng, scope: &Scope, field: Field) -> Self {
        let test = name_test(rng, scope, field);
        if rng.u8(..3) == 0 { Self::Unless(field, test) } else { Self::If(field, test) }
    }
}

/// A test for the kind of name that the field holds.
fn name_test(rng: &mut Rng, scope: &Scope, field: Field) -> NameTest {
    match field {
        Field::Name => match scope.target {
            Target::Node => names::NODES.test(rng),
            // It tells the replicas of one workload apart.
            Target::Replica if rng.bool() => NameTest::Suffix(pick(rng, &["-0", "-1"]).to_owned()),
            Target::Other => names::ACCOUNTS.test(rng),
            Target::Pod | Target::Controller | Target::Replica => names::WORKLOADS.test(rng),
        },
        Field::Namespace => names::NAMESPACES.test(rng),
        Field::Tier | Field::AnyLabel => names::TIERS.test(rng),
        Field::NodeName => names::NODES.test(rng),
        Field::ServiceAccount => names::ACCOUNTS.test(rng),
        Field::Secret => names::SECRETS.test(rng),
        Field::Image => names::IMAGES.test(rng),
        Field::AnyString => pick(rng, &[&names::NODES, &names::ACCOUNTS, &names::SECRETS]).test(rng),
        Field::UserName => {
            let tests = [
                NameTest::Prefix(format!("system:serviceaccount:{}:", names::NAMESPACES.any(rng))),
                NameTest::Prefix("system:serviceaccount:kube-system:".to_owned()),
                NameTest::Suffix(format!(":{}", names::ACCOUNTS.any(rng))),
                NameTest::Regex(format!("^system:serviceaccount:[a-z-]+:{}$", names::ACCOUNTS.any(rng))),
                NameTest::Equals(format!("system:node:{}", names::NODES.any(rng))),
                NameTest::Equals(names::USER.to_owned()),
            ];
            pick(rng, &tests)
        }
        Field::Group => {
            let tests = [
                NameTest::Suffix(format!(":{}", names::NAMESPACES.any(rng))),
                NameTest::Equals("system:nodes".to_owned()),
                NameTest::Equals(names::GROUP.to_owned()),
            ];
            pick(rng, &tests)
        }
    }
}
