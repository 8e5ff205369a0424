//! An analysis as a pipeline or an auditor sees it: which risks are expected, accepted or known already.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::Analysis;
use super::accepted::{Acceptance, Register};
use super::checks::Severity;
use super::diff::{self, Course, Ledger};
use super::risk::{Risk, Source};

pub struct Entry<'a> {
    pub source: Source<'a>,
    pub risk: Risk,
    /// Indexes `Assessment::reviews`.
    pub accepted: Option<usize>,
    /// Whether it has opened since the baseline, if there is one.
    pub new: Option<bool>,
}

impl Entry<'_> {
    /// Whether it is still for someone to deal with.
    pub fn counts(&self) -> bool {
        !self.risk.is_expected() && self.accepted.is_none() && self.new != Some(false)
    }

    /// In a word, why it does not count, or that it is new.
    pub fn remark(&self) -> Option<&'static str> {
        match self.new {
            _ if self.risk.is_expected() => Some("expected"),
            _ if self.accepted.is_some() => Some("accepted"),
            new => new.map(|new| if new { "new" } else { "known" }),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AcceptanceState {
    Active,
    /// Its day has passed, so its risks count again.
    Expired,
    /// It matches no risk of this snapshot.
    Stale,
}

/// How an acceptance stands.
#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = AcceptanceReview)]
pub struct Review {
    pub acceptance: Acceptance,
    pub state: AcceptanceState,
    /// How many risks it is about.
    pub matches: usize,
    /// The id of one of them.
    #[serde(skip)]
    pub example: Option<String>,
}

impl Review {
    /// What its owner must be told, if anything.
    pub fn warning(&self) -> Option<String> {
        let Acceptance { id, approver, expires, .. } = &self.acceptance;
        match self.state {
            AcceptanceState::Active => None,
            AcceptanceState::Expired => Some(format!("the acceptance of `{id}` by {approver} expired after {expires}")),
            AcceptanceState::Stale => {
                Some(format!("the acceptance of `{id}` by {approver} is stale: it matches no risk"))
            }
        }
    }
}

pub struct Assessment<'a> {
    pub analysis: &'a Analysis,
    /// The paths by urgency, and then the findings by severity.
    pub entries: Vec<Entry<'a>>,
    pub reviews: Vec<Review>,
}

impl<'a> Assessment<'a> {
    pub fn new(analysis: &'a Analysis, register: &Register, baseline: Option<&Ledger>) -> Self {
        let ledger = Ledger::of(analysis);
        let opened: Option<FxHashSet<String>> = baseline.map(|baseline| {
            let pairs = diff::compare(baseline, &ledger).into_iter().filter(|pair| pair.course == Course::Opened);
            pairs.filter_map(|pair| Some(ledger.risks[pair.new?].id.clone())).collect()
        });
        let entry = |(source, risk): (Source<'a>, Risk)| Entry {
            source,
            accepted: register.covering(&risk),
            new: opened.as_ref().map(|opened| opened.contains(&risk.id)),
            risk,
        };
        let reviews = reviews(register, &ledger.risks);
        Self { analysis, entries: analysis.sources().zip(ledger.risks).map(entry).collect(), reviews }
    }

    pub fn paths(&self) -> &[Entry<'a>] {
        &self.entries[..self.analysis.exposure().rows.len()]
    }

    pub fn findings(&self) -> &[Entry<'a>] {
        &self.entries[self.analysis.exposure().rows.len()..]
    }

    pub fn acceptance(&self, entry: &Entry<'_>) -> Option<&Acceptance> {
        entry.accepted.map(|index| &self.reviews[index].acceptance)
    }

    /// The risks that fail a pipeline at this severity.
    pub fn failing(&self, bar: Severity) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |entry| entry.counts() && entry.risk.severity >= bar)
    }

    /// The entries in order, with the nodes that have the same risk for the same reason together.
    pub fn classes(&self) -> Vec<Vec<&Entry<'a>>> {
        let mut classes: IndexMap<_, Vec<&Entry<'a>>> = IndexMap::new();
        for entry in &self.entries {
            let (risk, title) = (&entry.risk, self.analysis.title_of(entry.source));
            let id = risk.id_on_any_node().unwrap_or_else(|| risk.id.clone());
            let key = (id, title, risk.status, risk.standing, &risk.traits.through, entry.accepted, entry.new);
            classes.entry(key).or_default().push(entry);
        }
        classes.into_values().collect()
    }
}

fn reviews(register: &Register, risks: &[Risk]) -> Vec<Review> {
    let review = |(index, acceptance): (usize, &Acceptance)| Review {
        acceptance: acceptance.clone(),
        state: if register.is_expired(index) { AcceptanceState::Expired } else { AcceptanceState::Stale },
        matches: 0,
        example: None,
    };
    let mut reviews: Vec<Review> = register.acceptances.iter().enumerate().map(review).collect();
    for risk in risks {
        for index in register.matching(risk) {
            let review = &mut reviews[index];
            review.matches += 1;
            review.example.get_or_insert_with(|| risk.id.clone());
            if review.state == AcceptanceState::Stale {
                review.state = AcceptanceState::Active;
            }
        }
    }
    reviews
}
