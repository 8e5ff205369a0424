//! The techniques, one to a file: what each needs, what it gives, its requests, its explanation and its remedy.

mod prelude;

/// Taking an admission control out of the way.
mod bypass {
    pub mod disable_webhook;
    pub mod leave_scope;
    pub mod lift_pod_security;
    pub mod new_namespace;
    mod relabel_object;
    pub mod remove_budget;
    pub mod remove_policy;
}

/// Going through the cloud provider's identities.
mod cloud {
    pub mod aws_auth;
    pub mod cloud_identity;
}

/// Getting tokens, certificates and Secrets.
mod credentials {
    pub mod bootstrap_token;
    pub mod certificate;
    pub mod create_account;
    pub mod mint_token;
    pub mod mounted_secret;
    pub mod node_token;
    pub mod pod_token;
    pub mod read_secret;
    pub mod secret_token;
    pub mod token_request;
}

/// Having an operator act for the attacker.
mod operators {
    pub mod operator;
}

/// Bringing another workload's pod to a node that is already held.
mod pod_theft {
    pub mod bind_pod;
    pub mod cordon;
    pub mod delete_node;
    pub mod evict;
    pub mod label_hijack;
    pub mod repel;
    pub mod scale;
    pub mod steal_pod;
    pub mod taint;
}

/// Running code in pods, and getting from a pod to its node.
mod pods {
    pub mod config_map;
    pub mod control_plane;
    pub mod ephemeral_container;
    pub mod escape;
    pub mod exec;
    pub mod host_pod;
    pub mod node_proxy;
    pub mod run_pod;
    pub mod swap_image;
    pub mod webhook;
}

/// Gaining roles and identities through RBAC itself.
mod rbac {
    pub mod absent_role;
    pub mod aggregate;
    pub mod bind;
    pub mod cluster_admin;
    pub mod escalate;
    pub mod hand_over;
    pub mod impersonate;
}

pub use bypass::remove_policy::{TECHNIQUE as REMOVE_POLICY, permissions};
pub use rbac::impersonate::{AS_ACCOUNT, AS_GROUP, AS_USER};

use super::offers::Offers;
use super::technique::{Phase, Technique};

/// Makes `ALL` and `STEPS` from a list of modules, each of which has a `TECHNIQUE` and a function `steps`.
///
/// The `mod` lines stay outside it, since rustfmt skips a module that a macro declares.
macro_rules! register {
    ($($family:ident :: $technique:ident,)*) => {
        /// In the order of the catalogue.
        pub static ALL: &[&Technique] = &[$(&$family::$technique::TECHNIQUE),*];
        static STEPS: &[fn(&mut Offers<'_>)] = &[$($family::$technique::steps),*];
    };
}

register! {
    credentials::node_token,
    credentials::pod_token,
    rbac::cluster_admin,
    pod_theft::evict,
    pod_theft::label_hijack,
    pod_theft::scale,
    pod_theft::cordon,
    pod_theft::taint,
    pod_theft::repel,
    pod_theft::bind_pod,
    pod_theft::delete_node,
    pod_theft::steal_pod,
    rbac::bind,
    rbac::hand_over,
    rbac::escalate,
    rbac::aggregate,
    rbac::absent_role,
    rbac::impersonate,
    credentials::certificate,
    credentials::bootstrap_token,
    credentials::token_request,
    credentials::read_secret,
    credentials::mounted_secret,
    credentials::secret_token,
    credentials::mint_token,
    credentials::create_account,
    pods::run_pod,
    pods::exec,
    pods::ephemeral_container,
    pods::swap_image,
    pods::node_proxy,
    pods::config_map,
    pods::webhook,
    pods::escape,
    pods::host_pod,
    pods::control_plane,
    cloud::cloud_identity,
    cloud::aws_auth,
    operators::operator,
    bypass::remove_budget,
    bypass::lift_pod_security,
    bypass::leave_scope,
    bypass::remove_policy,
    bypass::disable_webhook,
    bypass::new_namespace,
}

/// Has each technique of the phase offer its steps.
pub fn offer(phase: Phase, offers: &mut Offers<'_>) {
    for (technique, steps) in ALL.iter().zip(STEPS) {
        if technique.phase == phase {
            steps(offers);
        }
    }
}
