//! Who may do what, and by which authorizer, binding and rule.

mod aggregation;
mod attributes;
mod authorizer;
mod authorizers;
mod evidence;
mod grant;
mod index;
mod node_policy;
pub mod resource;
mod rule;
mod rule_index;

pub use aggregation::{RuleId, resolve as rules_of_roles};
pub use attributes::{Attributes, is_global};
pub use evidence::{Evidence, Reference};
pub use grant::{Grant, Held};
pub use index::{Index, Rbac};
pub use node_policy::NodePolicy;
pub use resource::{Access, Resource, Verb, is_built_in_group};
pub use rule::{Question, Target, allowed_verb, allowed_verbs, answers, covers_name, is_unlimited, rules_cover};
