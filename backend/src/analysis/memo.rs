//! What takes a pass over the whole cluster, and so is worked out once, when it is first asked for.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::explore::{Matrix, Names, Query, Tree};
use super::guards::GuardReport;
use super::risk::{OfFindings, OfPaths};
use super::standing::Classifier;
use super::{Analysis, Exposure};

/// How many answers a [`Recent`] keeps.
const KEPT: usize = 8;

#[derive(Default)]
pub struct Memo {
    pub standings: OnceLock<Classifier>,
    pub exposure: OnceLock<Exposure>,
    pub finding_prerequisites: OnceLock<OfFindings>,
    pub path_prerequisites: OnceLock<OfPaths>,
    pub names: OnceLock<Names>,
    pub guards: OnceLock<Vec<GuardReport>>,
    pub matrix: OnceLock<Matrix>,
    /// Opening a group or turning a page asks the same again.
    pub sources: Recent<Query, Tree>,
}

type Answer<V> = Arc<OnceLock<Arc<V>>>;

/// The answers to the last few questions, the latest first.
pub struct Recent<K, V>(Mutex<VecDeque<(K, Answer<V>)>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V> Recent<K, V> {
    /// Only those who ask the same question wait for its answer.
    pub fn get_or_init(&self, question: K, work: impl FnOnce() -> V) -> Arc<V> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = known.iter().position(|(asked, _)| *asked == question).and_then(|place| known.remove(place));
        let answer = earlier.map(|(_, answer)| answer).unwrap_or_default();
        known.truncate(KEPT - 1);
        known.push_front((question, answer.clone()));
        drop(known);
        answer.get_or_init(|| Arc::new(work())).clone()
    }
}

impl Analysis {
    /// Works out ahead what the first visit to a page would otherwise wait for.
    pub fn prepare(&self) {
        self.exposure();
        self.names();
        self.matrix();
        self.guards();
        self.sources().for_each(|source| _ = self.prerequisites(source));
    }
}
