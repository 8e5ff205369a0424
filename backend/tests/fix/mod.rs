//! Fix plans: what they choose, that they are verified and minimal, and what their lines do to a cluster.

mod accepted;
mod add_ons;
mod admins;
mod applied;
mod cases;
pub mod control_plane;
mod corpus;
mod files;
mod lockdowns;
mod many_routes;
mod operators;
mod own_node;
mod pages;
mod planned;
mod ratings;
mod rules;
