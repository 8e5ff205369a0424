//! Fix plans: what they choose, that they are proven and have nothing to spare, and what their lines do to a cluster.

mod accepted;
mod add_ons;
mod admins;
mod applied;
mod cases;
mod cluster;
mod corpus;
mod files;
mod own_node;
mod pages;
mod planned;
mod ratings;
mod rules;
