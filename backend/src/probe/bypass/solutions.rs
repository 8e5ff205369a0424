//! Turns the condition under which a policy admits a request into exemptions that the attacker can put into it.

use std::cell::RefCell;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::admission::partial::{Atom, Field, Formula, Pattern, Segment, Solution};
use crate::admission::policy::Exemption;
use crate::admission::request::free_field::{ChosenParts, FREE_FIELDS, FreeField, Parent, Part};
use crate::admission::request::skeleton::{
    ACCOUNT_NAME, CONTAINER_IMAGE, CONTAINER_NAME, DNS_LABEL, DNS_SUBDOMAIN, LABEL_KEY, LABEL_VALUE, OBJECT_NAME,
    PRINTABLE,
};
use crate::attack::pod_template::MAIN_IMAGE;
use crate::model::Labels;

/// How many solutions of one condition are tried.
const MAX_SOLUTIONS: usize = 8;

/// The most characters of a label's value or a container's name. A name that fits goes for any object.
const MAX_NAME: usize = 63;

const IMAGE: &str = "^[a-z0-9]([-a-z0-9._/]*[a-z0-9])?(:[0-9]+/[-a-z0-9._/]*[a-z0-9])?(:[A-Za-z0-9_][-A-Za-z0-9_.]*)?(@sha256:[0-9a-f]+)?$";

/// The annotations that the API server validates, by how their keys begin, and values that it is sure to take. The first
/// entry that fits a key counts.
const VALIDATED_ANNOTATIONS: [(&str, Option<&str>); 9] = [
    // A mirror pod may have no ServiceAccount, and no kubelet runs it.
    ("kubernetes.io/config.mirror", None),
    ("controller.kubernetes.io/pod-deletion-cost", Some("^(0|-?[1-9][0-9]{0,8})$")),
    ("scheduler.alpha.kubernetes.io/tolerations", None),
    ("scheduler.alpha.kubernetes.io/taints", None),
    ("scheduler.alpha.kubernetes.io/preferAvoidPods", None),
    ("seccomp.security.alpha.kubernetes.io/pod", Some("^runtime/default$")),
    ("container.seccomp.security.alpha.kubernetes.io/", Some("^runtime/default$")),
    // The key must name one of the pod's containers.
    ("container.apparmor.security.beta.kubernetes.io/kubereach", Some("^(runtime/default|unconfined)$")),
    ("container.apparmor.security.beta.kubernetes.io/", None),
];

/// A regular expression for the values that the annotation may have. It is absent if none is known to be valid.
fn annotation_values(key: &str) -> Option<&'static str> {
    let validated = VALIDATED_ANNOTATIONS.iter().find(|(prefix, _)| key.starts_with(prefix));
    validated.map_or(Some(PRINTABLE), |(_, values)| *values)
}

/// Several exemptions that go together.
pub type ExemptionSet = Vec<Exemption>;

#[derive(Default)]
pub struct Solutions {
    known: RefCell<FxHashMap<Formula, Arc<[ExemptionSet]>>>,
}

impl Solutions {
    /// A name that a solution gives the pod's ServiceAccount is that of a new one.
    pub fn of(&self, condition: Formula) -> Arc<[ExemptionSet]> {
        let solve = |condition: &Formula| {
            let wanted = wanted_fields(condition);
            let valid_texts = |field: &Field| match Choice::of(field)? {
                Choice::Field(free, _) if !wanted.contains(&free) => None,
                choice => Some(choice.valid_texts()),
            };
            let solutions = condition.solutions(&valid_texts, MAX_SOLUTIONS);
            solutions.iter().map(exemptions).filter(|set| set.iter().all(fits)).collect()
        };
        self.known.borrow_mut().entry(condition).or_insert_with_key(solve).clone()
    }
}

/// The free fields that the condition asks for. Those that it only forbids would add solutions that change nothing.
fn wanted_fields(condition: &Formula) -> Vec<&'static FreeField> {
    let mut fields = Vec::new();
    for (atom, is_wanted) in condition.literals() {
        if let (Atom::Present(field) | Atom::Matches(field, _), true) = (atom, is_wanted)
            && let Some(Choice::Field(free, _)) = Choice::of(field)
        {
            fields.push(free);
        }
    }
    fields
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum MetadataMap {
    Labels,
    Annotations,
}

/// A field that the attacker can set without changing what the request does.
#[derive(Clone, Copy)]
enum Choice<'a> {
    Variable(&'a str),
    Entry(MetadataMap, &'a str),
    /// The key and the value of an entry that the policy looks for among all the keys.
    AddedKey(MetadataMap),
    AddedValue(MetadataMap),
    /// One of a free field's texts, or else only its presence.
    Field(&'static FreeField, Option<&'static Part>),
}

impl<'a> Choice<'a> {
    fn of(field: &'a Field) -> Option<Self> {
        if let Some(name) = field.variable() {
            return Some(Self::Variable(name));
        }
        let path = field.path();
        if let Some(choice) = FREE_FIELDS.iter().find_map(|free| Self::within(free, path)) {
            return Some(choice);
        }
        let metadata = path.iter().rposition(|segment| matches!(segment, Segment::Key(key) if **key == *"metadata"))?;
        let [Segment::Key(within), rest @ ..] = &path[metadata + 1..] else { return None };
        let map = match &**within {
            "labels" => MetadataMap::Labels,
            "annotations" => MetadataMap::Annotations,
            _ => return None,
        };
        match rest {
            [Segment::Key(key)] => Some(Self::Entry(map, key)),
            [Segment::AddedKey] => Some(Self::AddedKey(map)),
            [Segment::AddedValue] => Some(Self::AddedValue(map)),
            _ => None,
        }
    }

    /// The part of the free field that the path leads to.
    fn within(free: &'static FreeField, path: &[Segment]) -> Option<Self> {
        let is_key = |segment: &Segment, name: &str| matches!(segment, Segment::Key(key) if **key == *name);
        let position = path.iter().rposition(|segment| is_key(segment, free.name))?;
        let has_the_parent = match (free.parent, &path[..position]) {
            (Parent::Metadata, [parent]) => is_key(parent, "metadata"),
            (Parent::PodSpec, [.., parent]) => is_key(parent, "spec"),
            (Parent::Container, [.., Segment::Required(_)]) => true,
            _ => false,
        };
        if !has_the_parent {
            return None;
        }
        let part = |key: &str| free.parts.iter().find(|part| part.key == key);
        match (free.is_list, &path[position + 1..]) {
            (true, []) => Some(Self::Field(free, None)),
            (true, [Segment::AddedItem]) | (false, []) => Some(Self::Field(free, part(""))),
            (true, [Segment::AddedItem, Segment::Key(key)]) => Some(Self::Field(free, Some(part(key)?))),
            _ => None,
        }
    }

    fn valid_texts(self) -> Pattern {
        Pattern::regex(match self {
            Self::Variable(name) if is_an_image(name) => IMAGE,
            Self::Variable(_) => "^[!-~]+$",
            Self::Entry(MetadataMap::Labels, _) | Self::AddedValue(MetadataMap::Labels) => LABEL_VALUE,
            Self::Entry(MetadataMap::Annotations, key) => annotation_values(key).unwrap_or(PRINTABLE),
            Self::AddedValue(MetadataMap::Annotations) => PRINTABLE,
            Self::AddedKey(_) => LABEL_KEY,
            Self::Field(_, part) => part.map_or(PRINTABLE, |part| part.valid),
        })
    }
}

fn is_an_image(variable: &str) -> bool {
    variable == CONTAINER_IMAGE.name || variable == MAIN_IMAGE.name
}

fn exemptions(solution: &Solution) -> ExemptionSet {
    let choices = || solution.iter().filter_map(|(field, text)| Some((Choice::of(field)?, text.clone())));
    let entry = |map, key: &str, value| match map {
        MetadataMap::Labels => Exemption::Labels(Labels::from([(key.to_owned(), value)])),
        MetadataMap::Annotations => Exemption::Annotations(Labels::from([(key.to_owned(), value)])),
    };
    let added_value = |of| {
        choices()
            .find_map(|(choice, text)| if matches!(choice, Choice::AddedValue(map) if map == of) { text } else { None })
    };
    let exemption = |(choice, text): (Choice<'_>, Option<String>)| {
        Some(match (choice, text) {
            (Choice::Variable(name), Some(text)) if name == OBJECT_NAME.name => Exemption::Name(text),
            (Choice::Variable(name), Some(text)) if name == CONTAINER_NAME.name => Exemption::ContainerName(text),
            (Choice::Variable(name), Some(text)) if name == ACCOUNT_NAME.name => Exemption::NewAccount(text),
            (Choice::Variable(name), Some(text)) if is_an_image(name) => Exemption::Image(text),
            (Choice::Variable(name), Some(text)) => Exemption::Variable(name.into(), text),
            (Choice::Entry(map, key), Some(value)) => entry(map, key, value),
            (Choice::Entry(MetadataMap::Labels, key), None) => Exemption::WithoutLabel(key.to_owned()),
            (Choice::AddedKey(map), Some(key)) => {
                entry(map, &key, added_value(map).unwrap_or_else(|| "true".to_owned()))
            }
            _ => return None,
        })
    };
    let mut fields = IndexMap::<&FreeField, ChosenParts>::new();
    for choice in choices() {
        if let (Choice::Field(field, part), Some(text)) = choice {
            fields.entry(field).or_default().extend(part.map(|part| (part.key, text)));
        }
    }
    let fields = fields.into_iter().map(|(field, chosen)| Exemption::Field(field, chosen));
    choices().filter_map(exemption).chain(fields).collect()
}

/// The patterns of valid texts leave their lengths out, which would make their automata large.
fn fits(exemption: &Exemption) -> bool {
    match exemption {
        Exemption::Name(name) | Exemption::ContainerName(name) => name.len() <= MAX_NAME,
        Exemption::Field(_, chosen) => chosen.values().all(|text| text.len() <= MAX_NAME),
        Exemption::Labels(labels) => {
            labels.iter().all(|(key, value)| value.len() <= MAX_NAME && matches(LABEL_KEY, key))
        }
        Exemption::Annotations(annotations) => annotations.iter().all(|(key, value)| {
            matches(LABEL_KEY, key) && annotation_values(key).is_some_and(|values| matches(values, value))
        }),
        _ => true,
    }
}

/// Whether the API server takes an exemption that a policy's text suggests.
pub fn is_valid(exemption: &Exemption) -> bool {
    fits(exemption)
        && match exemption {
            Exemption::Name(name) => matches(DNS_SUBDOMAIN, name),
            Exemption::ContainerName(name) => matches(DNS_LABEL, name),
            Exemption::Labels(labels) => labels.values().all(|value| matches(LABEL_VALUE, value)),
            Exemption::Image(image) => matches(IMAGE, image),
            _ => true,
        }
}

fn matches(regex: &str, text: &str) -> bool {
    Pattern::regex(regex).is_match(text) == Some(true)
}
