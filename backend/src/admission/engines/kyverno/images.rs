//! Image references, and the variable `images` that lists a workload's.

use serde_json::{Map, Value, json};

use crate::admission::builtin::pod_standards::CONTAINER_LISTS;
use crate::model::Kind;

pub struct Image<'a> {
    registry: &'a str,
    path: &'a str,
    pub tag: &'a str,
    digest: &'a str,
}

impl<'a> Image<'a> {
    pub fn parse(text: &'a str, default_registry: &'a str) -> Self {
        let (named, digest) = text.split_once('@').unwrap_or((text, ""));
        let is_host = |host: &str| host == "localhost" || host.contains(|c: char| ".:".contains(c) || c.is_uppercase());
        let hosted = named.split_once('/').filter(|(host, _)| is_host(host));
        let (registry, tagged) = hosted.unwrap_or((default_registry, named));
        let (path, tag) = tagged.split_once(':').unwrap_or((tagged, if digest.is_empty() { "latest" } else { "" }));
        Self { registry, path, tag, digest }
    }

    pub fn name(&self) -> &'a str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn reference(&self) -> String {
        if self.digest.is_empty() { self.with(':', self.tag) } else { self.with('@', self.digest) }
    }

    fn with(&self, mark: char, version: &str) -> String {
        let slash = if self.registry.is_empty() { "" } else { "/" };
        format!("{}{slash}{}{mark}{version}", self.registry, self.path)
    }

    fn describe(&self, pointer: &str) -> Value {
        let parts = [
            ("registry", self.registry),
            ("path", self.path),
            ("name", self.name()),
            ("tag", self.tag),
            ("digest", self.digest),
            ("reference", &self.reference()),
            ("referenceWithTag", &self.with(':', self.tag)),
            ("jsonPointer", pointer),
        ];
        parts.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }
}

/// Where an object of the kind has its pod: at the top, or in a template.
pub fn pod_pointer(kind: &str) -> Option<&'static str> {
    match kind.parse().ok()? {
        Kind::Pod => Some(""),
        kind => kind.template_pointer(),
    }
}

/// By the list that a container is in, and then by its name.
pub fn of(object: &Value, default_registry: &str) -> Map<String, Value> {
    let Some(pod) = object["kind"].as_str().and_then(pod_pointer) else { return Map::new() };
    let listed = |list: &str| {
        let pointer = format!("{pod}/spec/{list}");
        let containers = object.pointer(&pointer)?.as_array()?.iter().enumerate();
        let described = containers.filter_map(|(index, container)| {
            let image = Image::parse(container["image"].as_str()?, default_registry);
            Some((container["name"].as_str()?.to_owned(), image.describe(&format!("{pointer}/{index}/image"))))
        });
        let images: Map<_, _> = described.collect();
        (!images.is_empty()).then(|| (list.to_owned(), json!(images)))
    };
    CONTAINER_LISTS.into_iter().filter_map(listed).collect()
}
