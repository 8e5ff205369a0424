//! A Rego value of which some parts are not known.
//!
//! Unlike a [`Partial`], a term is always defined and may be a set. An expression that can be undefined, or can have
//! several values, gives a list of [`Alternative`]s.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use regorus::Value;

use super::text::{DerivedText, Segments};
use crate::admission::lang::rego::meter;
use crate::admission::partial::{Atom, Cause, Field, Formula, List, Map, Partial, Pattern, Segment};

/// Free fields with these names are maps. Any other that a policy iterates over is more likely to be a list.
const MAP_FIELDS: [&str; 4] = ["labels", "annotations", "nodeSelector", "matchLabels"];

#[derive(Clone)]
pub enum Term {
    Known(Value),
    /// A free field that is present.
    Field(Field),
    Text(DerivedText),
    Segments(Segments),
    /// A string whose contents are not followed, such as a message. Policies still ask whether it is empty.
    OpaqueText {
        cause: Cause,
        is_empty: Formula,
    },
    Bool(Formula),
    Collection(Rc<Collection>),
    /// The number of members of a collection.
    Count(Rc<Term>),
    Unknown(Cause),
}

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Set,
    Object,
}

pub struct Collection {
    kind: Type,
    pub members: Vec<Member>,
    /// The object's place in the request, if the attacker may add other entries to it.
    pub open: Option<Field>,
    /// It has exactly these members, each once and in this order.
    pub is_exact: bool,
    cause: Cause,
}

/// A member whose condition has an unknown in it may stand for any number of members.
#[derive(Clone)]
pub struct Member {
    pub when: Formula,
    /// An array's index, an object's key, or a set's member again.
    pub key: Term,
    pub value: Term,
}

/// A value that an expression has under a condition.
#[derive(Clone)]
pub struct Alternative {
    pub when: Formula,
    pub term: Term,
}

impl From<Formula> for Term {
    fn from(formula: Formula) -> Self {
        formula.constant().map_or(Self::Bool(formula), |value| Self::Known(value.into()))
    }
}

impl From<&str> for Term {
    fn from(text: &str) -> Self {
        Self::Known(text.into())
    }
}

impl From<usize> for Term {
    fn from(number: usize) -> Self {
        Self::Known(number.into())
    }
}

impl Term {
    /// The value must be defined. A redacted string becomes an unknown one.
    pub fn from_value(value: &Value) -> Self {
        if meter::is_placeholder(value) {
            return Self::opaque_text("a redacted value".into());
        }
        Self::Known(value.clone())
    }

    pub fn opaque_text(cause: Cause) -> Self {
        Self::OpaqueText { is_empty: Formula::unknown(cause.clone()), cause }
    }

    pub fn when(self, when: Formula) -> Alternative {
        Alternative { when, term: self }
    }

    pub fn always(self) -> Alternative {
        self.when(Formula::TRUE)
    }

    /// `is_ordered` says that the items are in their order, and that none is listed twice.
    pub fn array(items: Vec<Alternative>, is_ordered: bool) -> Self {
        let is_exact = is_ordered && items.iter().all(|item| item.when == Formula::TRUE);
        let member = |(index, item): (usize, Alternative)| {
            let key = if is_exact { index.into() } else { Self::Unknown(item.term.cause()) };
            Member { when: item.when, key, value: item.term }
        };
        Self::collection(Type::Array, items.into_iter().enumerate().map(member).collect(), is_exact)
    }

    pub fn set(items: Vec<Alternative>) -> Self {
        let member = |item: Alternative| Member { when: item.when, key: item.term.clone(), value: item.term };
        Self::collection(Type::Set, items.into_iter().map(member).collect(), false)
    }

    pub fn object(members: Vec<Member>) -> Self {
        let certain = members.iter().filter(|member| member.when == Formula::TRUE);
        let keys: BTreeSet<&Value> = certain.filter_map(|member| member.key.known()).collect();
        let is_exact = keys.len() == members.len();
        Self::collection(Type::Object, members, is_exact)
    }

    fn collection(kind: Type, mut members: Vec<Member>, is_exact: bool) -> Self {
        members.retain(|member| member.when != Formula::FALSE);
        let known_entry = |member: &Member| match (&member.when, &member.key, &member.value) {
            (Formula::Constant(true), Self::Known(key), Self::Known(value)) => Some((key.clone(), value.clone())),
            _ => None,
        };
        if let Some(entries) = members.iter().map(known_entry).collect::<Option<Vec<_>>>() {
            let value: Value = match kind {
                Type::Array => entries.into_iter().map(|(_, value)| value).collect::<Vec<_>>().into(),
                Type::Set => entries.into_iter().map(|(_, value)| value).collect::<BTreeSet<_>>().into(),
                _ => entries.into_iter().collect::<BTreeMap<_, _>>().into(),
            };
            // Values share their parts, so a few steps could build a huge one.
            return meter::weigh(&value).map_or(Self::Unknown(not_followed()), |_| Self::Known(value));
        }
        let cause = members.iter().find_map(|member| member.when.cause());
        let cause = cause.unwrap_or_else(|| cause_of(members.iter().map(|member| &member.value)));
        Self::Collection(Rc::new(Collection { kind, members, open: None, is_exact, cause }))
    }

    /// The values that a part of a request may have. Under any other condition it is undefined.
    pub fn from_partial(partial: &Partial) -> Vec<Alternative> {
        match partial {
            Partial::Absent => Vec::new(),
            Partial::Known(json) => vec![Self::from_value(&(**json).clone().into()).always()],
            Partial::Free(field) => vec![Alternative::field(field.clone())],
            Partial::Unknown(cause) => vec![Alternative::unknown(cause.clone())],
            Partial::Bool(formula) => vec![Self::from(formula.clone()).always()],
            Partial::Map(map) => vec![Self::from_map(map).always()],
            Partial::List(list) => vec![Self::from_list(list).always()],
            Partial::Length(list) => vec![Self::Count(Self::from_list(list).into()).always()],
            Partial::Either(condition, then, otherwise) => {
                let mut alternatives = only_if(Self::from_partial(then), condition);
                alternatives.extend(only_if(Self::from_partial(otherwise), &!condition.clone()));
                alternatives
            }
        }
    }

    fn from_map(map: &Map) -> Self {
        let mut members = Vec::new();
        for (key, entry) in &map.entries {
            let mut alternatives = Self::from_partial(entry);
            if alternatives.is_empty() {
                // A member that is never there keeps the key from being looked up among the attacker's entries.
                alternatives.push(Self::Known(Value::Null).when(Formula::FALSE));
            }
            for Alternative { when, term } in alternatives {
                members.push(Member { when, key: key.as_str().into(), value: term });
            }
        }
        let Some(field) = &map.open else { return Self::object(members) };
        let cause = Cause::Field(field.clone());
        Self::Collection(
            Collection { kind: Type::Object, members, open: map.open.clone(), is_exact: false, cause }.into(),
        )
    }

    fn from_list(list: &List) -> Self {
        let listed = list.items.iter().flat_map(|item| only_if(Self::from_partial(&item.value), &item.when));
        let others = list.open.clone().map(|cause| Member::others(cause).into_value());
        Self::array(listed.chain(others).collect(), true)
    }

    pub fn known(&self) -> Option<&Value> {
        match self {
            Self::Known(value) => Some(value),
            _ => None,
        }
    }

    pub fn known_text(&self) -> Option<&str> {
        self.known()?.as_string().ok().map(|text| &**text)
    }

    pub fn derived_text(&self) -> Option<DerivedText> {
        match self {
            Self::Field(field) => Some(DerivedText::of(field.clone())),
            Self::Text(text) => Some(text.clone()),
            _ => None,
        }
    }

    /// What keeps it from being known.
    pub fn cause(&self) -> Cause {
        match self {
            Self::Known(_) => not_followed(),
            Self::Field(field) => Cause::Field(field.clone()),
            Self::Text(text) | Self::Segments(Segments { text, .. }) => Cause::Field(text.field.clone()),
            Self::OpaqueText { cause, .. } | Self::Unknown(cause) => cause.clone(),
            Self::Bool(formula) => formula.cause().unwrap_or_else(not_followed),
            Self::Collection(collection) => collection.cause.clone(),
            Self::Count(collection) => collection.cause(),
        }
    }

    /// Absent if it may be of several types.
    pub fn kind(&self) -> Option<Type> {
        Some(match self {
            Self::Known(Value::Null) => Type::Null,
            Self::Known(Value::Bool(_)) | Self::Bool(_) => Type::Boolean,
            Self::Known(Value::Number(_)) | Self::Count(_) => Type::Number,
            Self::Known(Value::String(_)) | Self::Text(_) | Self::OpaqueText { .. } => Type::String,
            Self::Field(field) if field.domain().is_some() => Type::String,
            Self::Known(Value::Array(_)) | Self::Segments(_) => Type::Array,
            Self::Known(Value::Set(_)) => Type::Set,
            Self::Known(Value::Object(_)) => Type::Object,
            Self::Collection(collection) => collection.kind,
            Self::Known(Value::Undefined) | Self::Field(_) | Self::Unknown(_) => return None,
        })
    }

    pub fn is(&self, wanted: Type) -> Formula {
        match (self.kind(), self) {
            (Some(kind), _) => (kind == wanted).into(),
            (None, Self::Field(field)) if wanted == Type::String => {
                Atom::Matches(field.clone(), Pattern::regex("")).into()
            }
            (None, _) => Formula::unknown(self.cause()),
        }
    }

    pub fn is_collection(&self) -> Formula {
        match self.kind() {
            Some(kind) => matches!(kind, Type::Array | Type::Set | Type::Object).into(),
            None => self.has_members().or(Formula::unknown(self.cause())),
        }
    }

    pub fn has_members(&self) -> Formula {
        Formula::any(self.members().into_iter().map(|member| member.when))
    }

    /// Whether iterating over it visits exactly its [members](Self::members), in their order.
    pub fn is_exact(&self) -> bool {
        match self {
            Self::Known(_) => true,
            Self::Collection(collection) => collection.is_exact,
            _ => false,
        }
    }

    /// What iterating over it visits. A scalar has no members.
    pub fn members(&self) -> Vec<Member> {
        let certain = |key: Self, value: &Value| Member { when: Formula::TRUE, key, value: Self::from_value(value) };
        let members = match self {
            Self::Known(Value::Array(items)) => {
                items.iter().enumerate().map(|(index, item)| certain(index.into(), item)).collect()
            }
            Self::Known(Value::Set(items)) => items.iter().map(|item| certain(Self::from_value(item), item)).collect(),
            Self::Known(Value::Object(entries)) => {
                entries.iter().map(|(key, value)| certain(Self::from_value(key), value)).collect()
            }
            Self::Collection(collection) => {
                let mut members = collection.members.clone();
                if let Some(field) = &collection.open {
                    members.extend([Member::added_entry(field), Member::others(self.cause())]);
                }
                members
            }
            Self::Field(field) if field.domain().is_none() => {
                let is_map = matches!(field.path().last(), Some(Segment::Key(key)) if MAP_FIELDS.contains(&&**key));
                let added = if is_map { Member::added_entry(field) } else { Member::added_item(field) };
                vec![added, Member::others(self.cause())]
            }
            Self::Segments(_) | Self::Unknown(_) => {
                let Alternative { when, term } = Alternative::unknown(self.cause());
                vec![Member { when, key: term.clone(), value: term }]
            }
            _ => Vec::new(),
        };
        // Once the steps have run out, the whole evaluation is unknown whatever is returned.
        if meter::charge(members.len()).is_ok() { members } else { Vec::new() }
    }

    /// The values of its members.
    pub fn values(&self) -> Vec<Alternative> {
        self.members().into_iter().map(Member::into_value).collect()
    }
}

impl Member {
    fn added_item(list: &Field) -> Self {
        let Alternative { when, term } = Alternative::field(list.join(Segment::AddedItem));
        Self { when, key: Term::Unknown(Cause::Field(list.clone())), value: term }
    }

    fn added_entry(map: &Field) -> Self {
        let Alternative { when, term } = Alternative::field(map.join(Segment::AddedKey));
        Self { when, key: term, value: Term::Field(map.join(Segment::AddedValue)) }
    }

    /// Stands for all the members that are not listed.
    fn others(cause: Cause) -> Self {
        let unknown = Term::Unknown(cause.clone());
        Self { when: Atom::AnotherItem(cause).into(), key: unknown.clone(), value: unknown }
    }

    pub fn into_value(self) -> Alternative {
        self.value.when(self.when)
    }
}

impl Alternative {
    /// Any value, or none.
    pub fn unknown(cause: Cause) -> Self {
        Term::Unknown(cause.clone()).when(Formula::unknown(cause))
    }

    pub fn field(field: Field) -> Self {
        let when = if field.domain().is_some() { Formula::TRUE } else { Atom::Present(field.clone()).into() };
        Term::Field(field).when(when)
    }
}

pub fn only_if(alternatives: Vec<Alternative>, condition: &Formula) -> Vec<Alternative> {
    let narrowed = alternatives.into_iter().map(|Alternative { when, term }| term.when(condition.clone().and(when)));
    narrowed.filter(|alternative| alternative.when != Formula::FALSE).collect()
}

/// The condition under which there is a value, and it passes the test.
pub fn any_passes(alternatives: &[Alternative], mut test: impl FnMut(&Term) -> Formula) -> Formula {
    Formula::any(alternatives.iter().map(|alternative| alternative.when.clone().and(test(&alternative.term))))
}

pub fn is_defined(alternatives: &[Alternative]) -> Formula {
    any_passes(alternatives, |_| Formula::TRUE)
}

/// The cause of the first operand that is not known.
pub fn cause_of<'a>(operands: impl IntoIterator<Item = &'a Term>) -> Cause {
    operands.into_iter().find(|operand| operand.known().is_none()).map_or_else(not_followed, Term::cause)
}

pub fn not_followed() -> Cause {
    "Rego that is evaluated for whole requests only".into()
}
