//! What a snapshot shows of its cluster, and what it is missing. This is the one definition of an incomplete snapshot:
//! pages, reports, diffs, trends and `--fail-on` all ask it.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::collection::{Gap, PartialDump, Unread};
use super::{Cluster, Kind, Phase, WorkloadKind};

/// Every running cluster has objects of these kinds, and paths are made of them.
const ALWAYS_PRESENT: [Kind; 8] = [
    Kind::ClusterRole,
    Kind::ClusterRoleBinding,
    Kind::Role,
    Kind::RoleBinding,
    Kind::Namespace,
    Kind::Node,
    Kind::Pod,
    Kind::ServiceAccount,
];

/// People leave these kinds out of a dump on purpose, so having none does not show that the cluster has none.
const OFTEN_LEFT_OUT: [Kind; 3] = [Kind::Secret, Kind::ConfigMap, Kind::Service];

/// The API server makes these roles again whenever it starts. A dump of a few namespaces lacks the second.
const BUILT_IN_ROLES: [(Kind, &str, &str); 2] = [
    (Kind::ClusterRole, "", "cluster-admin"),
    (Kind::Role, "kube-system", "extension-apiserver-authentication-reader"),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Coverage {
    /// The kinds of which the snapshot has objects.
    kinds: BTreeSet<String>,
    source: Source,
    missing: Vec<Missing>,
}

/// Where a snapshot's objects come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Source {
    /// Files that people wrote or rendered. They do not claim to be a whole cluster.
    #[default]
    Manifests,
    /// A running cluster, with no record of what was asked for.
    Dump,
    /// `collect`, which records each kind that it could not list.
    Collector,
}

/// One reason why a snapshot is incomplete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Missing {
    /// Input that was given, but not read whole.
    Input(Unread),
    /// A kind that the collector could not list.
    Gap(Gap),
    /// What another tool's dump always leaves out.
    OtherTool(PartialDump),
    /// Kinds that the cluster must have, and of which the snapshot has no object.
    Kinds(Vec<Kind>),
    /// The ServiceAccounts of running pods.
    ServiceAccounts {
        count: usize,
        example: String,
    },
    BuiltInRoles,
}

impl Coverage {
    pub fn of(cluster: &Cluster) -> Self {
        let collection = cluster.collection();
        let source = source_of(cluster);
        let mut missing: Vec<Missing> = collection.unread.iter().cloned().map(Missing::Input).collect();

        let is_told_as_input = |gap: &Gap| collection.unread.iter().any(|unread| unread.gap().as_ref() == Some(gap));
        let gaps = collection.sorted_gaps().into_iter().filter(|gap| gap.is_analysed() && !is_told_as_input(gap));
        missing.extend(gaps.map(Missing::Gap));

        let dumps: Vec<Missing> = cluster.partial_dumps().map(Missing::OtherTool).collect();
        if dumps.is_empty() {
            missing.extend(inferred(cluster, source));
        }
        missing.extend(dumps);
        Self { kinds: cluster.counts().into_keys().map(str::to_owned).collect(), source, missing }
    }

    /// As much as an exported report tells of its snapshot.
    pub fn of_report(kinds: BTreeSet<String>, gaps: Vec<Gap>) -> Self {
        let source = if kinds.contains(Kind::Node.into()) { Source::Dump } else { Source::Manifests };
        Self { kinds, source, missing: gaps.into_iter().map(Missing::Gap).collect() }
    }

    pub fn missing(&self) -> &[Missing] {
        &self.missing
    }

    pub fn is_complete(&self) -> bool {
        self.missing.is_empty()
    }

    /// All that is missing, in words.
    pub fn lacks(&self) -> Vec<String> {
        self.missing.iter().map(Missing::to_string).collect()
    }

    /// What is missing, if it is more than manifests lack by their nature.
    pub fn unexpected(&self) -> impl Iterator<Item = &Missing> {
        let is_natural = |missing: &Missing| self.source == Source::Manifests && matches!(missing, Missing::Kinds(_));
        self.missing.iter().filter(move |missing| !is_natural(missing))
    }

    /// What is missing of the input, of RBAC, of the workloads or of the nodes. No pipeline may pass without these.
    pub fn essential(&self) -> impl Iterator<Item = &Missing> {
        self.unexpected().filter(|missing| missing.is_essential())
    }

    /// What the earlier snapshot showed and this one cannot, in words. A risk may seem closed only because of these.
    pub fn lost_since(&self, earlier: &Self) -> Vec<String> {
        let both_are_manifests = self.source == Source::Manifests && earlier.source == Source::Manifests;
        let is_lost = |missing: &&Missing| match missing {
            Missing::Input(_) => true,
            Missing::Gap(gap) => earlier.showed(gap),
            Missing::Kinds(kinds) => !both_are_manifests && kinds.iter().any(|&kind| earlier.has(kind)),
            _ if earlier.missing.contains(missing) => false,
            Missing::OtherTool(_) => true,
            Missing::ServiceAccounts { .. } => earlier.has(Kind::ServiceAccount),
            Missing::BuiltInRoles => earlier.has(Kind::ClusterRole),
        };
        let mut lost: Vec<String> = self.missing.iter().filter(is_lost).map(Missing::to_string).collect();

        let left_out: Vec<Kind> = self.left_out().filter(|&kind| earlier.has(kind)).collect();
        if lost.is_empty() && !left_out.is_empty() {
            lost.push(Missing::Kinds(left_out).to_string());
        }
        lost
    }

    /// Whether the cluster may have an object of the kind though the snapshot does not, for a reason other than
    /// another tool's format.
    pub fn may_hide(&self, kind: &str) -> bool {
        let hides = |missing: &Missing| match missing {
            Missing::Input(unread) => unread.kind.as_ref().is_none_or(|listed| listed.kind == kind),
            Missing::Gap(gap) => gap.kind == kind,
            Missing::Kinds(_) => !self.kinds.contains(kind),
            Missing::ServiceAccounts { .. } | Missing::BuiltInRoles => true,
            Missing::OtherTool(_) => false,
        };
        self.missing.iter().any(hides) || self.left_out().any(|left_out| <&str>::from(left_out) == kind)
    }

    fn has(&self, kind: Kind) -> bool {
        self.kinds.contains(kind.into())
    }

    fn left_out(&self) -> impl Iterator<Item = Kind> {
        OFTEN_LEFT_OUT.into_iter().filter(|&kind| self.source == Source::Dump && !self.has(kind))
    }

    /// Whether this snapshot tells anything of the kind in which a later one has the gap.
    fn showed(&self, gap: &Gap) -> bool {
        let is_same =
            |own: &Missing| matches!(own, Missing::Gap(own) if own.group == gap.group && own.kind == gap.kind);
        if self.missing.iter().any(is_same) {
            return false;
        }
        match gap.typed_kind() {
            // An open step becomes `possible` once it is unknown whether anything would refuse it. So for admission
            // controls, having none is something that was shown.
            None | Some(Kind::PodDisruptionBudget | Kind::Namespace) => true,
            Some(kind) => is_essential_kind(kind) || self.has(kind),
        }
    }
}

impl Missing {
    fn is_essential(&self) -> bool {
        match self {
            Self::Gap(gap) => gap.kind == Gap::AWS_AUTH || gap.typed_kinds().any(is_essential_kind),
            Self::Kinds(kinds) => kinds.iter().copied().any(is_essential_kind),
            Self::Input(_) | Self::OtherTool(_) | Self::ServiceAccounts { .. } | Self::BuiltInRoles => true,
        }
    }
}

/// RBAC and its subjects, the workloads, and the nodes.
fn is_essential_kind(kind: Kind) -> bool {
    kind != Kind::Namespace && (ALWAYS_PRESENT.contains(&kind) || Kind::CONTROLLERS.contains(&kind))
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(unread) => unread.fmt(f),
            Self::Gap(gap) => f.write_str(&gap.describe()),
            Self::OtherTool(dump) => f.write_str(dump.lacks()),
            Self::Kinds(kinds) => {
                let names: Vec<&str> = kinds.iter().map(<&str>::from).collect();
                write!(f, "it has no {}", names.join(", no "))
            }
            Self::ServiceAccounts { count: 1, example } => {
                write!(f, "a running pod uses the ServiceAccount {example}, which it does not have")
            }
            Self::ServiceAccounts { count, example } => {
                write!(f, "running pods use {count} ServiceAccounts that it does not have, such as {example}")
            }
            Self::BuiltInRoles => f.write_str("it lacks Kubernetes' built-in roles, so it has only part of RBAC"),
        }
    }
}

fn source_of(cluster: &Cluster) -> Source {
    if cluster.has_collector_record() {
        return Source::Collector;
    }
    let has_running_pod = || cluster.pods.rows().any(|pod| pod.object.is_some() && pod.phase == Phase::Running);
    // Only the API server gives uids, but a manifest that was copied from a cluster may have kept its own.
    let most_have_uids = || {
        let with_uid = cluster.objects.rows().filter(|object| object.to_value()["metadata"]["uid"].is_string());
        2 * with_uid.count() > cluster.objects.len()
    };
    if cluster.has(Kind::Node) || has_running_pod() || most_have_uids() { Source::Dump } else { Source::Manifests }
}

/// What the objects themselves show to be missing.
fn inferred(cluster: &Cluster, source: Source) -> Vec<Missing> {
    let collection = cluster.collection();
    let is_absent = |&kind: &Kind| !cluster.has(kind) && collection.gap(kind.group(), kind.into()).is_none();
    let mut kinds: Vec<Kind> = ALWAYS_PRESENT.into_iter().filter(is_absent).collect();
    let mut missing = Vec::new();
    match source {
        // The collector listed both, and a control plane on its own has neither.
        Source::Collector if cluster.nodes.rows().len() == 0 => {
            kinds.retain(|kind| !matches!(kind, Kind::Node | Kind::Pod));
        }
        Source::Collector | Source::Manifests => {}
        Source::Dump => {
            let owners: BTreeSet<&WorkloadKind> = cluster.workloads.rows().map(|workload| &workload.kind).collect();
            let owns_pods = |&kind: &Kind| owners.contains(&WorkloadKind::BuiltIn(kind));
            kinds.extend(Kind::CONTROLLERS.into_iter().filter(owns_pods).filter(is_absent));
            missing.extend(absent_service_accounts(cluster));
            let is_lacking = |&(kind, namespace, name): &(Kind, &str, &str)| {
                cluster.lists(kind) && cluster.find(kind, namespace, name).is_none()
            };
            if BUILT_IN_ROLES.iter().any(is_lacking) {
                missing.push(Missing::BuiltInRoles);
            }
        }
    }
    if !kinds.is_empty() {
        missing.insert(0, Missing::Kinds(kinds));
    }
    missing
}

/// The API server admits no pod whose ServiceAccount does not exist.
fn absent_service_accounts(cluster: &Cluster) -> Option<Missing> {
    if !cluster.lists(Kind::ServiceAccount) {
        return None;
    }
    let running = cluster.pods.rows().filter(|pod| pod.object.is_some() && pod.phase == Phase::Running);
    let accounts = running.filter(|pod| !pod.terminating).filter_map(|pod| pod.account);
    let absent: BTreeSet<_> = accounts.filter(|&account| cluster.identities[account].object.is_none()).collect();
    let example = cluster.identity_name(*absent.first()?).to_string();
    Some(Missing::ServiceAccounts { count: absent.len(), example: example.trim_start_matches("sa:").to_owned() })
}
