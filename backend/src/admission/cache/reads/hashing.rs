//! Hashes what a read set sees of a request.

use std::hash::Hash;

use serde_json::{Value, json};

use super::digest::Digest;
use super::tree::{LONGEST_TESTED, Node, ROOT, Reads};
use crate::admission::request::admission_request::AdmissionRequest;
use crate::redact::MARKER;

impl Reads {
    pub fn digest(&self, request: &AdmissionRequest, digest: &mut Digest) {
        Hashing { reads: self, own_name: None, digest }.request(request);
    }

    /// Leaves the name out wherever it is only compared with other values of the request. So requests for two nodes
    /// get the same digest from a policy that only asks whether the node is the caller's own.
    pub fn digest_without_name(&self, request: &AdmissionRequest, name: &str, digest: &mut Digest) {
        Hashing { reads: self, own_name: Some(name), digest }.request(request);
    }

    /// The digest of a value that is to lie at the path in a request.
    pub fn digest_at(&self, path: &[&str], value: &Value, digest: &mut Digest) {
        self.along(ROOT, path, &mut |id, arrived| {
            if arrived {
                Hashing { reads: self, own_name: None, digest }.value(id, value);
            } else {
                value.hash(digest);
            }
        });
    }
}

struct Hashing<'a> {
    reads: &'a Reads,
    own_name: Option<&'a str>,
    digest: &'a mut Digest,
}

impl Hashing<'_> {
    fn request(&mut self, request: &AdmissionRequest) {
        let nodes = &self.reads.nodes;
        for &(ref part, id) in &nodes[ROOT].fields {
            match part.as_str() {
                "object" => {
                    self.value(id, &request.object);
                    self.value(id, &request.old_object);
                }
                "namespaceObject" => self.value(id, &request.namespace_object),
                "namespace" => self.text(&nodes[id], &request.namespace),
                "name" => self.text(&nodes[id], &request.name),
                _ => self.value(id, &json!(request.caller)),
            }
        }
    }

    fn value(&mut self, id: usize, value: &Value) {
        let node = &self.reads.nodes[id];
        match value {
            Value::String(text) => self.text(node, text),
            _ if node.is_read_whole() => (b'=', value).hash(self.digest),
            Value::Array(items) => {
                (b'[', items.len()).hash(self.digest);
                if let Some(each) = node.each {
                    items.iter().for_each(|item| self.value(each, item));
                }
            }
            Value::Object(fields) => {
                (b'{', fields.is_empty()).hash(self.digest);
                for (name, child) in &node.fields {
                    match fields.get(name) {
                        Some(field) => self.value(*child, field),
                        None => b'-'.hash(self.digest),
                    }
                }
                if let (Some(each), true) = (node.each, node.keys) {
                    fields.len().hash(self.digest);
                    for (key, field) in fields {
                        key.hash(self.digest);
                        self.value(each, field);
                    }
                }
            }
            scalar => (b'=', scalar).hash(self.digest),
        }
    }

    fn text(&mut self, node: &Node, text: &str) {
        let is_compared = node.compared && self.own_name != Some(text);
        let is_too_long_to_test = text.len() > LONGEST_TESTED && !node.tests.is_empty();
        if node.text || node.whole || is_compared || is_too_long_to_test {
            return (b'"', text).hash(self.digest);
        }
        (b'?', text.is_empty(), text.contains(MARKER)).hash(self.digest);
        node.tests.iter().for_each(|test| test(text).hash(self.digest));
    }
}
