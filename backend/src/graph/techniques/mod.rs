//! The techniques, one to a file: what each needs, what it gives, its requests, its explanation and its remedy.

mod absent_role;
mod aggregate;
mod aws_auth;
mod bind;
mod bind_pod;
mod bootstrap_token;
mod certificate;
mod cloud_identity;
mod cluster_admin;
mod config_map;
mod control_plane;
mod cordon;
mod create_account;
mod delete_node;
mod disable_webhook;
mod ephemeral_container;
mod escalate;
mod escape;
mod evict;
mod exec;
mod hand_over;
mod host_pod;
mod impersonate;
mod label_hijack;
mod leave_scope;
mod lift_pod_security;
mod mint_token;
mod mounted_secret;
mod node_proxy;
mod node_token;
mod operator;
mod pod_token;
mod read_secret;
mod remove_budget;
mod remove_policy;
mod repel;
mod run_pod;
mod scale;
mod secret_token;
mod steal_pod;
mod swap_image;
mod taint;
mod token_request;
mod webhook;

pub(super) use bind::grantable_roles;
pub use remove_policy::permissions;

use super::technique::{Technique, Variant};

/// In the order of the catalogue. The ways round a guard come last, as they serve only the refusals before them.
pub static ALL: [&Technique; 44] = [
    &node_token::TECHNIQUE,
    &pod_token::TECHNIQUE,
    &cluster_admin::TECHNIQUE,
    &evict::TECHNIQUE,
    &label_hijack::TECHNIQUE,
    &scale::TECHNIQUE,
    &cordon::TECHNIQUE,
    &taint::TECHNIQUE,
    &repel::TECHNIQUE,
    &bind_pod::TECHNIQUE,
    &delete_node::TECHNIQUE,
    &steal_pod::TECHNIQUE,
    &bind::TECHNIQUE,
    &hand_over::TECHNIQUE,
    &escalate::TECHNIQUE,
    &aggregate::TECHNIQUE,
    &absent_role::TECHNIQUE,
    &impersonate::TECHNIQUE,
    &certificate::TECHNIQUE,
    &bootstrap_token::TECHNIQUE,
    &token_request::TECHNIQUE,
    &read_secret::TECHNIQUE,
    &mounted_secret::TECHNIQUE,
    &secret_token::TECHNIQUE,
    &mint_token::TECHNIQUE,
    &create_account::TECHNIQUE,
    &run_pod::TECHNIQUE,
    &exec::TECHNIQUE,
    &ephemeral_container::TECHNIQUE,
    &swap_image::TECHNIQUE,
    &node_proxy::TECHNIQUE,
    &config_map::TECHNIQUE,
    &webhook::TECHNIQUE,
    &escape::TECHNIQUE,
    &host_pod::TECHNIQUE,
    &control_plane::TECHNIQUE,
    &cloud_identity::TECHNIQUE,
    &aws_auth::TECHNIQUE,
    &operator::TECHNIQUE,
    &remove_budget::TECHNIQUE,
    &lift_pod_security::TECHNIQUE,
    &leave_scope::TECHNIQUE,
    &remove_policy::TECHNIQUE,
    &disable_webhook::TECHNIQUE,
];
pub(super) const ROUND_GUARDS: usize = 5;

/// Whether this way of steering also removes the victim's pod, so that a path needs no other step for that.
pub(super) fn removes_the_victim(variant: &Variant) -> bool {
    [
        &taint::CLEAR_OTHERS,
        &delete_node::DELETE_OTHERS,
        &delete_node::DELETE_OTHERS_AT_ONCE,
        &delete_node::ORPHAN_OTHERS,
    ]
    .contains(&variant)
}

/// Whether the technique only picks up what lies in something that is already held.
pub fn is_plain(technique: &Technique) -> bool {
    let plain = [&node_token::TECHNIQUE, &pod_token::TECHNIQUE, &mounted_secret::TECHNIQUE, &cloud_identity::TECHNIQUE];
    plain.into_iter().any(|plain| std::ptr::eq(plain, technique))
}

/// What the files of this folder have in common.
mod prelude {
    pub use serde_json::{Value, json};

    pub use crate::admission::{PatchType, Request};
    pub use crate::cluster::Kind;
    pub use crate::graph::builder::Builder;
    pub use crate::graph::cast::Cast;
    pub use crate::graph::fact::{Fact, NodeClaim};
    pub use crate::graph::launch::NAME;
    pub use crate::graph::scene::{Scene, Script};
    pub use crate::graph::technique::{Disruption, Proof, Technique, Variant};
    pub use crate::rbac::resource::{ACCOUNTS, NODES, PODS, SECRETS};
    pub use crate::rbac::{Access, Evidence, Resource, Verb};
}
