//! The indexes by which the rows of a cluster's tables refer to one another.

use super::table::ids;

ids!(ObjectId, NamespaceId, NodeId, IdentityId, RoleId, BindingId, WorkloadId, PodId, SecretId, BudgetId);
