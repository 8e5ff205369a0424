//! Finds things by parts of their names.

use super::Thing;
use crate::analysis::{Analysis, Row, Subject};
use crate::cluster::Name;
use crate::graph::Status;

/// What may be typed before a colon, and the prefixes of the names that it keeps.
const KINDS: [(&[&str], &[&str]); 11] = [
    (&["sa", "serviceaccount"], &["sa"]),
    (&["user"], &["user"]),
    (&["group"], &["group"]),
    (&["cloud"], &["cloud"]),
    (&["node"], &["node"]),
    (&["pod"], &["pod"]),
    (&["workload"], &["workload"]),
    (&["ns", "namespace"], &["ns"]),
    (&["secret"], &["secret"]),
    (&["role"], &["role", "clusterrole"]),
    (&["clusterrole"], &["clusterrole"]),
];

struct Wanted<'a> {
    prefixes: Option<&'static [&'static str]>,
    words: &'a str,
}

impl<'a> Wanted<'a> {
    fn new(text: &'a str) -> Self {
        let kind = text.split_once(':').and_then(|(typed, words)| {
            let (_, prefixes) = KINDS.iter().find(|(spellings, _)| spellings.contains(&typed))?;
            Some(Self { prefixes: Some(*prefixes), words: words.trim() })
        });
        kind.unwrap_or(Self { prefixes: None, words: text })
    }

    /// How well the name matches, if it does. Lower is better: all of it or of its last part, its start, or within.
    fn distance(&self, name: &str) -> Option<u8> {
        let (prefix, rest) = name.split_once(':').unwrap_or(("", name));
        let matches = self.prefixes.is_none_or(|prefixes| prefixes.contains(&prefix))
            && self.words.split_whitespace().all(|word| rest.contains(word));
        let parts = [rest, rest.rsplit(['/', ':']).next().unwrap_or(rest)];
        let starts = || parts.iter().any(|part| part.starts_with(self.words));
        matches.then(|| u8::from(!parts.contains(&self.words)) + u8::from(!starts()))
    }
}

impl Analysis {
    /// The best matches first, and among those the most exposed. Each comes with its path to cluster admin.
    pub fn find(&self, text: &str) -> Vec<(Thing, Option<&Row>)> {
        let (cluster, text) = (&self.cluster, text.trim().to_lowercase());
        let wanted = Wanted::new(&text);
        let pods = cluster.pods.iter().filter(|(_, pod)| pod.object.is_some()).map(|(id, _)| Subject::Pod(id));
        let subjects = cluster.identities.ids().map(Subject::Identity).chain(cluster.nodes.ids().map(Subject::Node));
        let exposed = (subjects.chain(pods))
            .map(|subject| (Thing::Named(subject.name(cluster)), self.exposure.of(subject)))
            .chain(cluster.workloads.ids().map(|id| (Thing::workload(cluster, id), self.workload_exposure(id))));
        let others = std::iter::once(Thing::ADMIN)
            .chain(cluster.namespaces.rows().map(|namespace| Thing::Namespace(namespace.name.clone())))
            .chain(cluster.secrets.ids().map(|id| Thing::secret(cluster, id)))
            .chain(cluster.roles.ids().map(|id| Thing::role(cluster, id)));
        let mut found: Vec<_> = (exposed.chain(others.map(|thing| (thing, None))))
            .filter_map(|(thing, row)| {
                let name = thing.to_string().to_lowercase();
                // A workload says more than any one of its pods, and a namespace more than what is named after it.
                let is_pod = matches!(thing, Thing::Named(Name::Pod { .. }));
                let is_namespace = matches!(thing, Thing::Namespace(_));
                let status = row.map_or(Status::None, |row| row.status);
                Some(((is_pod, wanted.distance(&name)?, !is_namespace, status, name.len()), thing, row))
            })
            .collect();
        found.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        found.dedup_by(|a, b| a.1 == b.1);
        found.into_iter().map(|(_, thing, row)| (thing, row)).collect()
    }
}
