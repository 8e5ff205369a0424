//! What kube-mgmt loads into each OPA server.

use std::cell::LazyCell;

use serde_json::{Value, json};

use crate::admission::cache::reads::{Breadth, Source};
use crate::admission::lang::rego::{Data, Module, Program};
use crate::admission::policy::{Defect, DefectKind};
use crate::admission::request::discovery::{Discovery, plural_of};
use crate::admission::webhook::Hook;
use crate::authz::Resource;
use crate::model::{Cluster, ObjectId, WorkloadId, flag_values, group_of};
use crate::redact::{OPA_LABELS, OPA_STATUSES, Selection};

/// Where kube-mgmt looked before it had `--namespaces`.
const USUAL_NAMESPACES: [&str; 2] = ["opa", "kube-federation-scheduling-policy"];

/// One key of a ConfigMap.
pub struct File {
    pub object: ObjectId,
    pub key: String,
    pub module: Result<Module, String>,
}

impl File {
    pub fn package(&self) -> Option<String> {
        self.module.as_ref().ok().map(|module| module.package().join("."))
    }
}

pub struct Server {
    /// Absent if the input has only ConfigMaps.
    workload: Option<WorkloadId>,
    /// The command-line arguments of all its containers.
    arguments: Vec<String>,
    pub files: Vec<File>,
    data: Data,
    /// Where stored objects lie in that data.
    pub sources: Vec<Source>,
    /// The modules, and the data of ConfigMaps.
    pub logic: String,
    pub defects: Vec<Defect>,
}

/// If the input shows no OPA at all, every labelled ConfigMap is taken to be loaded into one.
pub fn all(cluster: &Cluster, is_running: bool) -> Vec<Server> {
    let is_managed = |id: &WorkloadId| {
        cluster.workloads[*id].spec.containers.iter().any(|container| container.image.contains("kube-mgmt"))
    };
    let mut workloads: Vec<Option<WorkloadId>> = cluster.workloads.ids().filter(is_managed).map(Some).collect();
    if workloads.is_empty() && !is_running {
        workloads.push(None);
    }
    workloads.into_iter().map(|workload| Server::new(cluster, workload)).collect()
}

/// The objects of a replicated resource, without a namespace and with one. A collector asks before it has seen any of
/// them, so the kind may be unknown.
fn replicated(root: &str, resource: Resource, kind: Option<&str>) -> [Source; 2] {
    let kind = kind.map(str::to_owned);
    let parents: Vec<&str> = root.split('/').filter(|part| !part.is_empty()).chain([resource.name]).collect();
    [false, true].map(|is_namespaced| {
        let kind = kind.clone();
        let objects = Selection::new(move |key| {
            *key.group == *resource.group
                && key.namespace.is_empty() != is_namespaced
                && kind.as_deref().map_or_else(|| plural_of(&key.kind) == resource.name, |kind| *key.kind == *kind)
        });
        let mut path: Vec<Option<String>> = parents.iter().map(|&part| Some(part.to_owned())).collect();
        path.resize(parents.len() + 1 + usize::from(is_namespaced), None);
        Source { path, ..Source::new(objects, Breadth::Sweeping) }
    })
}

impl Server {
    fn new(cluster: &Cluster, workload: Option<WorkloadId>) -> Self {
        let containers = workload.into_iter().flat_map(|id| &cluster.workloads[id].spec.containers);
        let words = containers.flat_map(|container| container.command.iter().chain(&container.args));
        let arguments = words.flat_map(|word| word.split_whitespace()).map(str::to_owned).collect();
        let mut server = Self {
            workload,
            arguments,
            files: Vec::new(),
            data: json!({}).into(),
            sources: Vec::new(),
            logic: String::new(),
            defects: Vec::new(),
        };
        let mut data = json!({});
        let [policy_label, data_label] = server.labels();
        for (id, object) in cluster.all("", "ConfigMap") {
            let mut marks = [policy_label.0.as_str(), &data_label.0].into_iter().chain(OPA_STATUSES);
            if marks.any(|text| object.json.contains(text)) {
                server.read(cluster, id, &mut data);
            }
        }
        let modules: Vec<String> = server.modules().map(Module::logic).collect();
        server.logic = format!("{}\n{data}", modules.join("\n"));
        server.replicate(cluster, &mut data);
        Self { data: data.into(), ..server }
    }

    /// The key and value that mark modules, and those that mark data.
    pub fn labels(&self) -> [(String, String); 2] {
        OPA_LABELS.map(|flags| flags.map(|(flag, usual)| self.flag(flag).last().unwrap_or(usual).to_owned()).into())
    }

    /// `*` stands for all.
    pub fn namespaces(&self) -> Vec<&str> {
        match self.flag("namespaces").chain(self.flag("policies")).collect::<Vec<_>>() {
            _ if self.workload.is_none() => vec!["*"],
            given if given.is_empty() => USUAL_NAMESPACES.into(),
            given => given,
        }
    }

    fn flag<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        flag_values(&self.arguments, name)
    }

    /// Loads a ConfigMap as modules or as data, or records why kube-mgmt does not.
    fn read(&mut self, cluster: &Cluster, id: ObjectId, data: &mut Value) {
        let key = &cluster.objects[id].key;
        let config_map = cluster.objects[id].to_value();
        let meta = &config_map["metadata"];
        let status = OPA_STATUSES.iter().find_map(|status| meta["annotations"][status].as_str());
        let status: Option<Value> = status.and_then(|status| serde_json::from_str(status).ok());
        let is_on = |flag| self.flag(flag).last() != Some("false");
        let [is_policy, is_data] = self.labels().map(|(label, value)| meta["labels"][label] == value);
        // Early releases need no label, and leave only their own annotation to show what they loaded.
        let is_policy = is_policy || meta["annotations"].get("openpolicyagent.org/policy-status").is_some();
        let is_data = is_data && is_on("enable-data");
        let watched = self.namespaces().iter().any(|namespace| ["*", &key.namespace].contains(namespace));
        let refused = status.is_some_and(|status| status["status"] == "error");
        let entries = config_map["data"].as_object().into_iter().flatten();
        let entries = entries.filter_map(|(name, text)| Some((name, text.as_str()?)));
        match (is_data, is_policy) {
            (true, _) if watched && !refused => {
                let values = entries.filter_map(|(name, text)| Some((name, serde_json::from_str::<Value>(text).ok()?)));
                data[&*key.namespace][&key.name] = values.collect();
                let path = vec![Some(key.namespace.to_string()), Some(key.name.clone())];
                let key = key.clone();
                let objects = Selection::new(move |other| *other == key);
                self.sources.push(Source { objects, breadth: Breadth::Chosen, path, field: Some("data") });
            }
            (true, _) | (_, false) => {}
            _ if !watched || !is_on("enable-policies") => {
                let message = format!("kube-mgmt does not load modules from the namespace of the {key}");
                self.defects.push(Defect { kind: DefectKind::FilteredOut, message });
            }
            _ if refused => {
                let message = format!("kube-mgmt reports that OPA refused the {key}");
                self.defects.push(Defect { kind: DefectKind::Unreadable, message });
            }
            _ => self.files.extend(entries.map(|(name, text)| {
                let module =
                    Module::parse(text).map_err(|cause| format!("`{name}` in the {key} cannot be read: {cause}"));
                File { object: id, key: name.clone(), module }
            })),
        }
    }

    /// Adds the objects of `--replicate` and `--replicate-cluster`, of those resources that a module names.
    fn replicate(&mut self, cluster: &Cluster, data: &mut Value) {
        let wanted = self.flag("replicate").chain(self.flag("replicate-cluster")).filter_map(|given| {
            let (api_version, plural) = given.rsplit_once('/')?;
            self.logic.contains(plural).then(|| Resource::custom(group_of(api_version), plural, true))
        });
        let discovery = LazyCell::new(|| Discovery::new(cluster));
        let ignored: Vec<&str> = self.flag("replicate-ignore-namespaces").collect();
        let root = self.flag("replicate-path").last().unwrap_or("kubernetes");
        let mut sources = Vec::new();
        for resource in wanted {
            sources.extend(replicated(root, resource, discovery.kind(resource)));
            let objects = discovery.kind(resource).into_iter().flat_map(|kind| cluster.all(resource.group, kind));
            for (_, object) in objects.filter(|(_, object)| !ignored.contains(&&*object.key.namespace)) {
                let path = root.split('/').chain([resource.name, &object.key.namespace, &object.key.name]);
                Data::put(data, path.filter(|part| !part.is_empty()), object.to_value());
            }
        }
        self.sources.extend(sources);
    }

    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.files.iter().filter_map(|file| file.module.as_ref().ok())
    }

    pub fn answers(&self, hook: &Hook) -> bool {
        hook.servers.is_empty() || self.workload.is_none_or(|workload| hook.servers.contains(&workload))
    }

    /// The document that a request for the URL path gets. If no module has the default decision, that is taken to be
    /// set in a file, to the one rule named `main`.
    pub fn entry(&self, path: &str) -> Vec<String> {
        let parts = |path: &str| path.split('/').filter(|part| !part.is_empty()).map(str::to_owned).collect::<Vec<_>>();
        let set = self.arguments.iter().find_map(|argument| argument.split_once("default_decision="));
        let set = set.and_then(|(_, rest)| rest.split([',', '"', '\'']).find(|value| !value.is_empty()));
        if let Some(given) = path.strip_prefix("/v0/data/").or(set) {
            return parts(given);
        }
        let mains = self.modules().filter(|module| module.rules("main").next().is_some());
        let mut packages: Vec<&[String]> = mains.map(Module::package).collect();
        packages.sort();
        packages.dedup();
        match packages[..] {
            [package] => [package.to_vec(), parts("main")].concat(),
            _ => parts("system/main"),
        }
    }

    /// The files with rules for the document, or for a part of it.
    pub fn defining<'a>(&'a self, entry: &'a [String]) -> impl Iterator<Item = &'a File> {
        let defines = |module: &Module| match entry.strip_prefix(module.package()) {
            Some([rule, ..]) => module.rules(rule).next().is_some(),
            _ => module.package().starts_with(entry),
        };
        self.files.iter().filter(move |file| file.module.as_ref().is_ok_and(defines))
    }

    /// The error is a sentence without its full stop.
    pub fn compile(&self, entry: &[String], extra: Option<&Module>) -> Result<Program, String> {
        if let Some(cause) = self.files.iter().find_map(|file| file.module.as_ref().err()) {
            return Err(cause.clone());
        }
        if self.defining(entry).next().is_none() {
            return Err(format!("No module in the snapshot defines `data.{}`", entry.join(".")));
        }
        let program = Program::new(self.modules().chain(extra), &self.data, entry);
        program.map_err(|cause| format!("Its modules do not compile: {cause}"))
    }
}
