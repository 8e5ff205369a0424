//! Image references, as Kyverno splits them.

use serde_json::Value;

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

    /// Its entry in the variable `images`. `pointer` leads to the field that it was read from.
    pub fn describe(&self, pointer: &str) -> Value {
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
