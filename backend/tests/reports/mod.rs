//! Diffs, pipelines, the formats of a report, and the documents that describe them.

mod accepted;
mod browser;
mod diff;
mod documents;
mod formats;
mod gate;
mod pages;
mod partial;
mod sarif;
mod states;
