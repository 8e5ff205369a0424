//! Reading snapshots: the accepted forms, overlays, redaction, and what bad input gets.

mod archives;
mod bad_input;
mod corpus;
mod desk;
mod documents;
mod mutations;
mod overlays;
mod policies;
mod redaction;
mod samples;
mod yaml;
