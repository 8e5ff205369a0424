//! The fields of a new object, besides its name, labels and annotations, that an attacker can set at no cost to the attack.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::skeleton::{DNS_LABEL, LABEL_KEY, LABEL_VALUE, PRINTABLE};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct FreeField {
    pub parent: Parent,
    pub name: &'static str,
    /// Whether the field is a list, to which one item is added.
    pub is_list: bool,
    /// What a message calls its value or item.
    noun: &'static str,
    pub parts: &'static [Part],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parent {
    Metadata,
    PodSpec,
    Container,
}

/// A text in the field's value or item.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// Empty where the value is itself the text.
    pub key: &'static str,
    /// A regular expression that matches only texts which the API server takes.
    pub valid: &'static str,
    /// Empty where the part can be left out.
    default: &'static str,
}

const fn part(key: &'static str, valid: &'static str, default: &'static str) -> Part {
    Part { key, valid, default }
}

pub static FREE_FIELDS: [FreeField; 8] = [
    FreeField {
        parent: Parent::Metadata,
        name: "ownerReferences",
        is_list: true,
        noun: "an owner",
        parts: &[
            part("kind", "^[A-Za-z]+$", "Owner"),
            part("name", "^[!-~]+$", "kubereach"),
            part("uid", "^[!-~]+$", "kubereach"),
            // The garbage collector leaves an object alone whose owner is of a group that it does not know.
            part("apiVersion", "^kubereach/v1$", "kubereach/v1"),
        ],
    },
    FreeField {
        parent: Parent::Metadata,
        name: "finalizers",
        is_list: true,
        noun: "the finalizer",
        parts: &[part(
            "",
            r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$",
            "example.com/kubereach",
        )],
    },
    FreeField {
        parent: Parent::Metadata,
        name: "generateName",
        is_list: false,
        noun: "the generateName",
        parts: &[part("", "^[a-z0-9][-a-z0-9]*$", "kubereach-")],
    },
    FreeField {
        parent: Parent::PodSpec,
        name: "hostname",
        is_list: false,
        noun: "the hostname",
        parts: &[part("", DNS_LABEL, "kubereach")],
    },
    FreeField {
        parent: Parent::PodSpec,
        name: "subdomain",
        is_list: false,
        noun: "the subdomain",
        parts: &[part("", DNS_LABEL, "kubereach")],
    },
    FreeField {
        parent: Parent::PodSpec,
        name: "tolerations",
        is_list: true,
        noun: "a toleration",
        parts: &[
            part("key", LABEL_KEY, "kubereach"),
            part("value", LABEL_VALUE, ""),
            part("effect", "^(NoSchedule|PreferNoSchedule|NoExecute)$", ""),
        ],
    },
    FreeField {
        parent: Parent::Container,
        name: "env",
        is_list: true,
        noun: "an environment variable",
        parts: &[part("name", "^[A-Za-z_][-A-Za-z0-9_.]*$", "KUBEREACH"), part("value", PRINTABLE, "")],
    },
    FreeField {
        parent: Parent::Container,
        name: "workingDir",
        is_list: false,
        noun: "the working directory",
        parts: &[part("", "^/[!-~]*$", "/")],
    },
];

/// The texts that are chosen for a field's parts, by their keys.
pub type ChosenParts = BTreeMap<&'static str, String>;

impl FreeField {
    /// `parent` is the metadata, the pod's spec or the container. An item goes first in its list.
    pub fn set(&self, parent: &mut Value, chosen: &ChosenParts) {
        let mut value = json!({});
        for Part { key, default, .. } in self.parts {
            match chosen.get(key).map_or(*default, String::as_str) {
                text if key.is_empty() => value = text.into(),
                "" => {}
                text => value[key] = text.into(),
            }
        }
        if self.name == "ownerReferences" {
            value["controller"] = true.into();
        }
        if self.is_list {
            let others = parent[self.name].as_array().cloned().unwrap_or_default();
            value = [value].into_iter().chain(others).collect();
        }
        parent[self.name] = value;
    }

    /// Such as "the hostname debug", or "an owner whose kind is Job".
    pub fn describe(&self, chosen: &ChosenParts) -> String {
        if let [Part { key: "", default, .. }] = self.parts {
            return format!("{} {}", self.noun, chosen.get("").map_or(*default, String::as_str));
        }
        let parts: Vec<String> = chosen.iter().map(|(key, text)| format!(" whose {key} is {text}")).collect();
        format!("{}{}", self.noun, parts.join(" and"))
    }
}
