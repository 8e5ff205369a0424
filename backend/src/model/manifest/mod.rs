//! Objects as their manifests spell them, before they are linked to one another.

mod access;
mod meta;
mod reader;
mod surroundings;
mod tenant;
mod workloads;

use std::sync::Arc;

use super::collection::Gap;
pub use access::*;
pub use meta::{Meta, Owner};
pub use reader::Reader;
pub use surroundings::*;
pub use tenant::{Tenant, TenantOwner};
pub use workloads::*;

/// The typed part of one object. A copy shares it.
#[derive(Clone, Debug)]
pub enum Manifest {
    Namespace(Arc<Namespace>),
    Node(Arc<Node>),
    Pod(Pod),
    Account(Arc<Account>),
    Secret(Arc<Secret>),
    Role(Arc<Role>),
    Binding(Arc<Binding>),
    Controller(Arc<Controller>),
    Budget(Arc<Budget>),
    Service(Arc<Service>),
    /// The names of the Services that it routes to.
    Ingress(Arc<[String]>),
    Volume(Arc<Volume>),
    /// The name of the volume that it is bound to.
    Claim(Arc<str>),
    /// The mappings, and the lists of them that could not be parsed.
    AwsAuth(Arc<[AwsMapping]>, Arc<[Gap]>),
    Tenant(Arc<Tenant>),
    Untyped,
}

impl Manifest {
    pub fn gaps(&self) -> &[Gap] {
        match self {
            Self::AwsAuth(_, gaps) => gaps,
            _ => &[],
        }
    }
}
