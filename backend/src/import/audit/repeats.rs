//! Counts the API server's events that repeat an earlier use but for its name, without copying the rest of their text.
//!
//! Nearly all of a long log does. Every other line goes to `record`, which alone decides what a use is.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use jiff::Timestamp;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::request::{BOUND_TOKEN_EXTRAS, is_name_kept, name_of_path, time};
use crate::model::usage::RowGroupId;

/// The hash of all that decides an event's row in the table, except for its name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Signature(u128);

pub type KnownGroups = FxHashMap<Signature, RowGroupId>;

pub struct Repeat {
    pub id: u64,
    pub group: RowGroupId,
    pub received: Timestamp,
    pub logged: Timestamp,
    /// Otherwise it is the stage before authorization.
    pub is_allowed: bool,
}

/// Text with an escape in one of the borrowed fields does not parse, and so is left to `record`. So is all that
/// `record` might read otherwise, or refuse.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event<'a> {
    #[serde(rename = "auditID")]
    audit_id: &'a str,
    #[serde(rename = "requestURI", borrow)]
    request_uri: Cow<'a, str>,
    verb: &'a str,
    user: Object<User<'a>>,
    impersonated_user: Option<IgnoredAny>,
    #[serde(default)]
    object_ref: Object<ObjectReference<'a>>,
    response_status: Option<Object<Status>>,
    #[serde(default)]
    annotations: Object<Annotations<'a>>,
    request_received_timestamp: &'a str,
    stage_timestamp: &'a str,
    /// Many log shippers add this. It changes nothing, but `record` refuses a second one.
    #[serde(rename = "timestamp")]
    _timestamp: Option<&'a str>,
    /// The other keys that `record` reads.
    #[serde(default, deserialize_with = "refuse", rename = "AuditId")]
    #[serde(alias = "RequestUri", alias = "Verb", alias = "User", alias = "ImpersonatedUser", alias = "ObjectRef")]
    #[serde(
        alias = "ResponseStatus",
        alias = "Annotations",
        alias = "RequestReceivedTime",
        alias = "StageReceivedTime"
    )]
    #[serde(alias = "items", alias = "events", alias = "logEvents", alias = "records", alias = "results")]
    #[serde(
        alias = "message",
        alias = "@message",
        alias = "log",
        alias = "log_s",
        alias = "value",
        alias = "properties"
    )]
    #[serde(alias = "labels", alias = "protoPayload", alias = "insertId", alias = "operation")]
    _of_a_provider: (),
}

fn refuse<'de, D: Deserializer<'de>>(_: D) -> Result<(), D::Error> {
    Err(de::Error::custom("not an API server's own event"))
}

/// A struct that is written as an object. serde would also take an array of its fields.
#[derive(Default)]
struct Object<T>(T);

struct ObjectVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
    type Value = Object<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Object)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor(PhantomData))
    }
}

#[derive(Deserialize)]
struct User<'a> {
    username: &'a str,
    groups: &'a RawValue,
    extra: Option<Extra>,
    /// Named, so that a second one is refused.
    #[serde(rename = "uid")]
    _uid: Option<IgnoredAny>,
}

/// What the keys of a user's `extra` tell.
#[derive(Default)]
struct Extra {
    has_bound_token: bool,
}

impl<'de> Visitor<'de> for Extra {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, IgnoredAny)) = map.next_entry::<&str, _>()? {
            self.has_bound_token |= BOUND_TOKEN_EXTRAS.contains(&key);
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Extra {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ObjectReference<'a> {
    api_group: &'a str,
    resource: &'a str,
    subresource: &'a str,
    namespace: &'a str,
    name: &'a str,
}

#[derive(Deserialize)]
struct Status {
    code: u16,
}

#[derive(Default, Deserialize)]
struct Annotations<'a> {
    #[serde(rename = "authorization.k8s.io/decision")]
    decision: Option<&'a str>,
}

/// Appends a repeat's name to `names`. For any other line, the error has the signature by which its like will be known,
/// if they can be. `buffer` is only reused.
pub fn recognise(
    line: &str,
    known: &KnownGroups,
    names: &mut String,
    buffer: &mut Vec<u8>,
) -> Result<Repeat, Option<Signature>> {
    let Object(event) = serde_json::from_str::<Object<Event<'_>>>(line).map_err(|_| None)?;
    let code = event.response_status.as_ref().map(|Object(status)| status.code);
    let is_allowed = match (event.annotations.0.decision, code) {
        _ if event.impersonated_user.is_some() => return Err(None),
        (_, Some(201)) if event.verb != "create" => return Err(None),
        (Some("allow"), _) => true,
        (None, None) => false,
        _ => return Err(None),
    };
    let signature = event.signature(buffer);
    let group = *known.get(&signature).ok_or(Some(signature))?;
    let received = time(event.request_received_timestamp).ok_or(None)?;
    let is_first_stage = event.stage_timestamp == event.request_received_timestamp;
    let logged = if is_first_stage { received } else { time(event.stage_timestamp).ok_or(None)? };
    names.push_str(event.name());
    Ok(Repeat { id: xxh3_64(event.audit_id.as_bytes()), group, received, logged, is_allowed })
}

impl Event<'_> {
    fn name(&self) -> &str {
        let Object(object) = &self.object_ref;
        if object.resource.is_empty() {
            name_of_path(&self.request_uri)
        } else if is_name_kept(self.verb, object.api_group, object.resource, object.subresource) {
            object.name
        } else {
            ""
        }
    }

    fn signature(&self, buffer: &mut Vec<u8>) -> Signature {
        let Self { user: Object(user), object_ref: Object(object), .. } = self;
        let is_short_lived = user.extra.as_ref().is_some_and(|extra| extra.has_bound_token);
        buffer.clear();
        buffer.extend(
            [is_short_lived, self.request_uri.is_empty(), self.request_uri.contains("/namespaces/")].map(u8::from),
        );
        let parts = [
            user.username,
            user.groups.get(),
            self.verb,
            object.api_group,
            object.resource,
            object.subresource,
            object.namespace,
        ];
        for part in parts {
            buffer.extend_from_slice(part.as_bytes());
            // No UTF-8 has this byte.
            buffer.push(0xff);
        }
        Signature(xxh3_128(buffer))
    }
}
