//! What a snapshot shows of its cluster, and what it is missing. This is the one definition of an incomplete snapshot:
//! pages, reports, diffs, trends and `--fail-on` all ask it.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::collection::{Collection, Gap, PartialDump, Unread};
use super::{Cluster, Kind, Object, Phase, WorkloadKind};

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
/// Any other workload shows by its pods.
pub const OFTEN_LEFT_OUT: [Kind; 4] = [Kind::Secret, Kind::ConfigMap, Kind::Service, Kind::CronJob];

/// The API server makes these again whenever it starts. A dump that was taken without `--all-namespaces` lacks those
/// of `kube-system`.
const BUILT_IN_RBAC: [(Kind, &str, &str); 4] = [
    (Kind::ClusterRole, "", "cluster-admin"),
    (Kind::ClusterRoleBinding, "", "cluster-admin"),
    (Kind::Role, "kube-system", "extension-apiserver-authentication-reader"),
    (Kind::RoleBinding, "kube-system", "system::extension-apiserver-authentication-reader"),
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Coverage {
    /// The kinds that the snapshot lists. In a dump with a chart laid over it, the chart's kinds do not count.
    kinds: BTreeSet<String>,
    /// Those of which it has any object, a chart's too.
    present_kinds: BTreeSet<String>,
    /// A report of 0.1.0 does not tell the two apart, so its `kinds` may be a chart's.
    kinds_include_charts: bool,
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
    /// The pods of namespaces whose controllers report that they have some.
    Pods {
        count: usize,
        example: String,
    },
}

impl Coverage {
    pub fn of(cluster: &Cluster) -> Self {
        let collection = cluster.collection();
        let source = source_of(cluster);
        let kinds = listed_kinds(cluster, &collection);
        let mut missing: Vec<Missing> = collection.unread.iter().cloned().map(Missing::Input).collect();

        let is_told_as_input = |gap: &Gap| collection.unread.iter().any(|unread| unread.gap().as_ref() == Some(gap));
        let gaps = collection.sorted_gaps().into_iter().filter(|gap| gap.is_analysed() && !is_told_as_input(gap));
        missing.extend(gaps.map(Missing::Gap));

        let dumps: Vec<Missing> = cluster.partial_dumps().map(Missing::OtherTool).collect();
        if dumps.is_empty() {
            missing.extend(inferred(cluster, source, &kinds));
        }
        missing.extend(dumps);
        let present_kinds = cluster.counts().into_keys().map(str::to_owned).collect();
        Self { kinds, present_kinds, kinds_include_charts: false, source, missing }
    }

    /// As much as an exported report tells of its snapshot.
    pub fn of_report(present_kinds: BTreeSet<String>, listed_kinds: Option<BTreeSet<String>>, gaps: Vec<Gap>) -> Self {
        Self {
            source: if present_kinds.contains(Kind::Node.into()) { Source::Dump } else { Source::Manifests },
            kinds_include_charts: listed_kinds.is_none(),
            kinds: listed_kinds.unwrap_or_else(|| present_kinds.clone()),
            present_kinds,
            missing: gaps.into_iter().map(Missing::Gap).collect(),
        }
    }

    pub fn missing(&self) -> &[Missing] {
        &self.missing
    }

    pub fn kinds(&self) -> &BTreeSet<String> {
        &self.kinds
    }

    pub fn is_manifests(&self) -> bool {
        self.source == Source::Manifests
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

    /// Why no pipeline may pass on the snapshot, whatever its risks are.
    pub fn why_inconclusive(&self, baseline: Option<&Self>) -> Vec<String> {
        let mut reasons: Vec<String> = self.essential().map(Missing::to_string).collect();
        let Some(baseline) = baseline else { return reasons };
        let lost: Vec<String> = self.lost_since(baseline).into_iter().filter(|lost| !reasons.contains(lost)).collect();
        reasons.extend(lost.iter().map(|lost| format!("it shows less than the baseline: {lost}")));
        let unread = baseline.missing().iter().filter(|missing| matches!(missing, Missing::Input(_)));
        reasons.extend(unread.map(|unread| format!("in the baseline, {unread}")));
        reasons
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
            Missing::Pods { .. } => earlier.has(Kind::Pod),
            Missing::BuiltInRoles => earlier.has(Kind::ClusterRole),
        };
        let mut lost: Vec<String> = self.missing.iter().filter(is_lost).map(Missing::to_string).collect();

        let is_same_chart = |kind: Kind| earlier.kinds_include_charts && self.present_kinds.contains(kind.into());
        let left_out: Vec<Kind> = self.left_out().filter(|&kind| earlier.has(kind) && !is_same_chart(kind)).collect();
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
            Missing::ServiceAccounts { .. } | Missing::Pods { .. } | Missing::BuiltInRoles => true,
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
            Self::Input(_)
            | Self::OtherTool(_)
            | Self::ServiceAccounts { .. }
            | Self::Pods { .. }
            | Self::BuiltInRoles => true,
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
            Self::Pods { count: 1, example } => write!(f, "it has no pods of the namespace {example}, which runs some"),
            Self::Pods { count, example } => {
                write!(f, "it has no pods of {count} namespaces that run some, such as {example}")
            }
            Self::BuiltInRoles => {
                f.write_str("it lacks Kubernetes' built-in roles or their bindings, so it has only part of RBAC")
            }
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
        let with_uid = cluster.objects.rows().filter(|object| object.has_uid());
        2 * with_uid.count() > cluster.objects.len()
    };
    if cluster.has(Kind::Node) || has_running_pod() || most_have_uids() { Source::Dump } else { Source::Manifests }
}

/// Where the nodes have uids, so has all that was dumped with them, and an object without one is a manifest.
fn listed_kinds(cluster: &Cluster, collection: &Collection) -> BTreeSet<String> {
    let has_uids = cluster.all("", Kind::Node.into()).any(|(_, node)| node.has_uid());
    let by_kind = cluster.objects.rows().as_slice().chunk_by(|one, next| one.key.kind == next.key.kind);
    let is_dumped = |objects: &&[Object]| !has_uids || objects.iter().any(Object::has_uid);
    let kinds = by_kind.filter(is_dumped).map(|objects| &*objects[0].key.kind).filter(|&kind| kind != Collection::KIND);
    kinds.map(str::to_owned).chain(collection.empty_lists.iter().map(Kind::to_string)).collect()
}

/// What the objects themselves show to be missing.
fn inferred(cluster: &Cluster, source: Source, listed: &BTreeSet<String>) -> Vec<Missing> {
    let collection = cluster.collection();
    let is_absent = |&kind: &Kind| !listed.contains(kind.into()) && collection.gap(kind.group(), kind.into()).is_none();
    let mut kinds: Vec<Kind> = ALWAYS_PRESENT.into_iter().filter(is_absent).collect();
    let mut missing = Vec::new();
    match source {
        // The collector listed both, and a control plane on its own has neither.
        Source::Collector if cluster.nodes.rows().len() == 0 => {
            kinds.retain(|kind| !matches!(kind, Kind::Node | Kind::Pod));
        }
        Source::Collector | Source::Manifests => {}
        Source::Dump => {
            let known_by_pods = cluster.workloads.rows().filter(|workload| workload.object.is_none());
            let owners: BTreeSet<&WorkloadKind> = known_by_pods.map(|workload| &workload.kind).collect();
            let owns_pods = |&kind: &Kind| owners.contains(&WorkloadKind::BuiltIn(kind));
            kinds.extend(Kind::CONTROLLERS.into_iter().filter(owns_pods).filter(is_absent));
            missing.extend(absent_service_accounts(cluster));
            missing.extend(absent_pods(cluster));
            let is_lacking = |&(kind, namespace, name): &(Kind, &str, &str)| {
                listed.contains(kind.into()) && cluster.lists(kind) && cluster.find(kind, namespace, name).is_none()
            };
            if BUILT_IN_RBAC.iter().any(is_lacking) {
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

/// A dump of one namespace's pods leaves the others with controllers that report pods, and with no pod.
fn absent_pods(cluster: &Cluster) -> Option<Missing> {
    if !cluster.lists(Kind::Pod) {
        return None;
    }
    let reports_pods =
        |controller: &Object| controller.to_value()["status"]["replicas"].as_u64().is_some_and(|count| count > 0);
    let without_pods = cluster.namespaces.iter().filter(|&(id, namespace)| {
        let mut controllers = namespace.workloads.iter().filter_map(|&workload| cluster.workloads[workload].object);
        cluster.names(Kind::Pod, id).next().is_none()
            && controllers.any(|object| reports_pods(&cluster.objects[object]))
    });
    let names: Vec<&String> = without_pods.map(|(_, namespace)| &namespace.name).collect();
    Some(Missing::Pods { count: names.len(), example: names.first()?.to_string() })
}
