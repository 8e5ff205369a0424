//! Tells whether all the pages of a paginated list were given.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::model::{GroupKind, Unread, UnreadReason};

/// The lists that have been read. The API server gives all the pages of one list the same `resourceVersion`.
#[derive(Default)]
pub struct Pages {
    /// For each list, how many items there are from the start of each given page to the end of the list.
    starts: BTreeMap<List, BTreeSet<u64>>,
    continued: Vec<ContinuedPage>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct List {
    kind: Option<GroupKind>,
    resource_version: String,
}

/// A page that is not the last of its list.
struct ContinuedPage {
    list: List,
    file: String,
    /// The API server leaves this out if the list was filtered by a selector.
    remaining_items: Option<u64>,
}

impl Pages {
    /// Notes a list by its `metadata`. `kind` is absent if its items are of several kinds.
    pub fn note(&mut self, file: &str, metadata: &Value, kind: Option<GroupKind>, items: u64) {
        let resource_version = metadata["resourceVersion"].as_str().unwrap_or_default().to_owned();
        let list = List { kind, resource_version };
        // Rancher's support bundles write the text `null` for no token.
        let is_continued = metadata["continue"].as_str().is_some_and(|token| !matches!(token, "" | "null"));
        let remaining_items = if is_continued { metadata["remainingItemCount"].as_u64() } else { Some(0) };
        if let Some(remaining) = remaining_items
            && items > 0
            && !list.resource_version.is_empty()
        {
            self.starts.entry(list.clone()).or_default().insert(items.saturating_add(remaining));
        }
        if is_continued {
            self.continued.push(ContinuedPage { list, file: file.to_owned(), remaining_items });
        }
    }

    /// The pages whose next page was not given.
    pub fn unfinished(self) -> impl Iterator<Item = Unread> {
        let has_next = move |page: &ContinuedPage| {
            let starts = self.starts.get(&page.list);
            page.remaining_items.zip(starts).is_some_and(|(remaining, starts)| starts.contains(&remaining))
        };
        let unfinished = self.continued.into_iter().filter(move |page| !has_next(page));
        unfinished.map(|page| Unread { kind: page.list.kind, ..Unread::new(&page.file, UnreadReason::OnePage) })
    }
}
