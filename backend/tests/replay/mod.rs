//! Proves predictions on a real control plane: loads a fixture, takes a snapshot, asks for the path, and sends each
//! step's own requests with the credentials won so far.

pub mod api;
pub mod authority;
mod case;
mod cases;
pub mod cluster;
pub mod control_plane;
mod kubelet;
mod player;
mod pod_security;
pub mod sender;
