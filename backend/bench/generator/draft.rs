//! A cluster while it is written: its nodes and teams, its source of chance, and what lies on each node.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};

use super::access::Theft;
use super::lists::Lists;
use super::{Expected, Recipe, Shape};

pub const STAMP: &str = "2026-03-02T08:30:00Z";
pub const VERSION: &str = "v1.34.3";
pub const POOLS: usize = 7;

pub struct Draft {
    pub shape: Shape,
    pub rng: Rng,
    pub teams: Vec<Team>,
    /// How many are written so far.
    pub pods: usize,
    pub expected: Expected,
    /// For each node, what its accounts can do towards stealing a pod.
    thefts: Vec<BTreeSet<Theft>>,
    lists: Lists,
}

/// What the guards tell a team's namespace by.
#[derive(Clone, Copy, Default)]
pub struct Team {
    pub restricted: bool,
    pub environment: Option<&'static str>,
    pub card_data: bool,
    pub exempt: bool,
}

impl Team {
    pub fn labels(self) -> Value {
        let labels = [
            ("pod-security.kubernetes.io/enforce", self.restricted.then_some("restricted")),
            ("environment", self.environment),
            ("compliance", self.card_data.then_some("pci")),
            ("policy.example/exempt", self.exempt.then_some("true")),
        ];
        labels.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

pub fn node_name(node: usize) -> String {
    format!("node-{node:05}")
}

pub fn team_name(team: usize) -> String {
    format!("team-{team:04}")
}

/// The labels of a namespace where Pod Security enforces this level.
pub fn enforcing(level: &str) -> Value {
    json!({"pod-security.kubernetes.io/enforce": level})
}

/// An object with the fields of `body`. Its `name` is `NAME` or `NAMESPACE/NAME`.
pub fn object(api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = json!(api_version);
    body["kind"] = json!(kind);
    body["metadata"]["name"] = json!(name.rsplit('/').next());
    if let Some((namespace, _)) = name.split_once('/') {
        body["metadata"]["namespace"] = json!(namespace);
    }
    body
}

impl Draft {
    pub fn new(recipe: Recipe, folder: &Path) -> io::Result<Self> {
        let version = json!({"serverVersion": {"major": "1", "minor": "34", "gitVersion": VERSION}});
        Ok(Self {
            shape: recipe.shape,
            rng: Rng::with_seed(recipe.seed),
            teams: Vec::new(),
            pods: 0,
            expected: Expected::default(),
            thefts: Vec::new(),
            lists: Lists::new(folder, recipe.syntax, &version)?,
        })
    }

    /// Writes the object with what an API server adds to it, and gives a reference to it as a controller.
    pub fn add(&mut self, mut object: Value) -> io::Result<Value> {
        let uid = [8, 4, 4, 4, 12].map(|digits| self.hex(digits)).join("-");
        let metadata = &mut object["metadata"];
        metadata["uid"] = json!(uid);
        metadata["creationTimestamp"] = json!(STAMP);
        metadata["resourceVersion"] = json!(self.rng.u32(1_000..90_000_000).to_string());
        self.lists.push(&object)?;
        let (api_version, kind, name) = (&object["apiVersion"], &object["kind"], &object["metadata"]["name"]);
        Ok(json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true}))
    }

    pub fn namespace(&mut self, name: &str, mut labels: Value) -> io::Result<()> {
        labels["kubernetes.io/metadata.name"] = json!(name);
        self.add(object("v1", "Namespace", name, json!({"metadata": {"labels": labels}})))?;
        self.add(object("v1", "ServiceAccount", &format!("{name}/default"), json!({}))).map(drop)
    }

    /// Adds a ready node with these further labels and fields of its spec, and gives its number.
    pub fn node(&mut self, mut labels: Value, mut spec: Value) -> io::Result<usize> {
        let node = self.node_count();
        let name = node_name(node);
        let resources = json!({"cpu": "32", "memory": "128Gi", "pods": "110"});
        labels["kubernetes.io/hostname"] = json!(name);
        labels["kubernetes.io/os"] = json!("linux");
        spec["podCIDR"] = json!(format!("10.{}.{}.0/24", node / 250, node % 250));
        let status = json!({
            "allocatable": resources,
            "capacity": resources,
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"kubeletVersion": VERSION},
        });
        self.add(object("v1", "Node", &name, json!({"metadata": {"labels": labels}, "spec": spec, "status": status})))?;
        self.thefts.push(BTreeSet::new());
        Ok(node)
    }

    /// Adds nodes that any pod may run on, three at least.
    pub fn worker_nodes(&mut self, count: usize) -> io::Result<Vec<usize>> {
        (0..count.max(3)).map(|_| self.node(json!({}), json!({}))).collect()
    }

    pub fn node_count(&self) -> usize {
        self.thefts.len()
    }

    pub fn secret(&mut self, name: &str) -> io::Result<()> {
        self.add(object("v1", "Secret", name, json!({"type": "Opaque"}))).map(drop)
    }

    /// Adds each object of a YAML sequence.
    pub fn add_yaml(&mut self, text: &str) -> io::Result<()> {
        let objects: Vec<Value> = serde_saphyr::from_str(text).map_err(io::Error::other)?;
        objects.into_iter().try_for_each(|object| self.add(object).map(drop))
    }

    pub fn hex(&mut self, digits: usize) -> String {
        (0..digits).map(|_| self.rng.digit(16)).collect()
    }

    /// Like the end of a name that Kubernetes generates.
    pub fn suffix(&mut self, length: usize) -> String {
        (0..length).filter_map(|_| self.rng.choice(b"bcdfghjklmnpqrstvwxz2456789").copied().map(char::from)).collect()
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.rng.usize(..times) == 0
    }

    pub fn any_nodes(&mut self, count: usize) -> Vec<usize> {
        (0..count).map(|_| self.rng.usize(..self.node_count())).collect()
    }

    /// A node may come up twice.
    pub fn any_of(&mut self, nodes: &[usize], count: usize) -> Vec<usize> {
        (0..count).map(|_| nodes[self.rng.usize(..nodes.len())]).collect()
    }

    /// Notes a pod, whose account can do `theft`.
    pub fn place(&mut self, node: usize, theft: Theft) {
        self.pods += 1;
        self.thefts[node].insert(theft);
    }

    pub fn finish(self) -> io::Result<Expected> {
        self.lists.finish()?;
        let split = self.thefts.iter().enumerate().filter(|(_, thefts)| {
            thefts.contains(&Theft::Removes) && thefts.contains(&Theft::Cordons) && !thefts.contains(&Theft::Both)
        });
        Ok(Expected { split_steal_pods: split.map(|(node, _)| node_name(node)).collect(), ..self.expected })
    }
}
