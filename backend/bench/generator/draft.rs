//! A cluster while it is written: its nodes and teams, its source of chance, and what lies on each node.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};

use super::access::Theft;
use super::lists::Lists;
use super::{Recipe, Shape};

pub const STAMP: &str = "2026-03-02T08:30:00Z";
pub const VERSION: &str = "v1.34.3";
pub const POOLS: usize = 7;

pub struct Draft {
    pub shape: Shape,
    pub rng: Rng,
    pub nodes: usize,
    pub teams: Vec<Team>,
    /// How many more pods the recipe asks for.
    pub pods_left: usize,
    /// For each node, what its accounts can do towards stealing a pod.
    pools: Vec<BTreeSet<Theft>>,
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
        let nodes = (recipe.pods / 30).max(8);
        let version = json!({"serverVersion": {"major": "1", "minor": "34", "gitVersion": VERSION}});
        let mut rng = Rng::with_seed(recipe.seed);
        let teams = (0..(recipe.pods / 75).max(2)).map(|_| Team { restricted: rng.u8(..10) > 0, ..Team::default() });
        Ok(Self {
            shape: recipe.shape,
            teams: teams.collect(),
            rng,
            nodes,
            pods_left: recipe.pods,
            pools: vec![BTreeSet::new(); nodes],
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
        (0..count).map(|_| self.rng.usize(..self.nodes)).collect()
    }

    /// Notes a pod, whose account can do `theft`.
    pub fn place(&mut self, node: usize, theft: Theft) {
        self.pods_left = self.pods_left.saturating_sub(1);
        self.pools[node].insert(theft);
    }

    /// Gives the nodes where stealing a pod takes two accounts.
    pub fn finish(self) -> io::Result<BTreeSet<String>> {
        self.lists.finish()?;
        let split = self.pools.iter().enumerate().filter(|(_, pool)| {
            pool.contains(&Theft::Removes) && pool.contains(&Theft::Cordons) && !pool.contains(&Theft::Both)
        });
        Ok(split.map(|(node, _)| node_name(node)).collect())
    }
}
