//! Fix plans: what they choose, that they are proven and have nothing to spare, and what their lines do to a cluster.

mod cases;
mod cluster;
mod corpus;
mod files;
mod pages;
mod planned;
mod rules;
