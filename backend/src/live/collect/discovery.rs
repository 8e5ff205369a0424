//! Which kinds the server has, and where.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use serde::Deserialize;

use crate::live::call::Call;
use crate::live::{Client, LiveError};
use crate::model::{Gap, group_of};

/// A cluster with many operators has hundreds of API versions.
const AT_ONCE: usize = 8;

/// An API group and a kind.
pub type GroupKind = (String, String);

pub struct ApiResource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
}

pub struct Discovery {
    /// Each kind in the most preferred version that has it.
    pub kinds: BTreeMap<GroupKind, ApiResource>,
    /// The groups that do not answer.
    pub gaps: Vec<Gap>,
}

#[derive(Deserialize)]
struct Groups {
    groups: Option<Vec<Group>>,
}

#[derive(Deserialize)]
struct Group {
    /// The preferred one comes first.
    versions: Option<Vec<Version>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    group_version: String,
}

#[derive(Deserialize)]
struct Resources {
    resources: Option<Vec<Resource>>,
}

#[derive(Deserialize)]
struct Resource {
    name: String,
    kind: String,
}

impl Discovery {
    pub async fn ask(client: &Client) -> Result<Self, LiveError> {
        let failed = |cause| client.cannot("discover the APIs", cause);
        let groups = client.json::<Groups>(&Call::groups()).await.map_err(failed)?.groups.into_iter().flatten();
        let versions = groups.flat_map(|group| group.versions).flatten().map(|version| version.group_version);
        let asked = stream::iter(std::iter::once("v1".to_owned()).chain(versions))
            .map(|version| async move { (client.json::<Resources>(&Call::resources(&version)).await, version) });

        let mut found = Self { kinds: BTreeMap::new(), gaps: Vec::new() };
        for (answer, api_version) in asked.buffered(AT_ONCE).collect::<Vec<_>>().await {
            let group = group_of(&api_version);
            match answer {
                Ok(Resources { resources }) => {
                    let whole = resources.into_iter().flatten().filter(|resource| !resource.name.contains('/'));
                    for Resource { name: plural, kind } in whole {
                        let key = (group.to_owned(), kind.clone());
                        found.kinds.entry(key).or_insert(ApiResource {
                            api_version: api_version.clone(),
                            kind,
                            plural,
                        });
                    }
                }
                Err(cause) if group.is_empty() || cause.is_about_the_caller() => return Err(failed(cause)),
                Err(cause) => found.gaps.push(Gap {
                    group: group.to_owned(),
                    kind: "*".to_owned(),
                    reason: format!("{api_version}: {cause}"),
                }),
            }
        }
        found.gaps.dedup_by(|later, earlier| later.group == earlier.group);
        Ok(found)
    }
}
