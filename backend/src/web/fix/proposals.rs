//! The plans that were last made. Ticking a change asks for the same plan again.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::analysis::Analysis;
use crate::analysis::accepted::{Acceptance, Day, Register};
use crate::analysis::fix::{FixRequest, Proposal};
use crate::web::error::WebError;

/// How many plans stay in memory.
const CACHED: usize = 4;

/// All that a plan depends on, besides its snapshot.
#[derive(PartialEq)]
struct Inputs {
    request: FixRequest,
    acceptances: Vec<Acceptance>,
    today: Day,
}

struct Entry {
    analysis: Weak<Analysis>,
    inputs: Inputs,
    proposal: Arc<Proposal>,
}

#[derive(Clone, Default)]
pub struct Proposals(Arc<Mutex<VecDeque<Entry>>>);

impl Proposals {
    /// Plans are made one at a time, since each holds a second copy of its cluster while it is made.
    pub fn get(
        &self,
        analysis: &Arc<Analysis>,
        request: FixRequest,
        register: &Register,
    ) -> Result<Arc<Proposal>, WebError> {
        let acceptances = register.acceptances.clone();
        let inputs = Inputs { request, acceptances, today: register.today };
        let weak = Arc::downgrade(analysis);
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(entry) = entries.iter().find(|entry| entry.analysis.ptr_eq(&weak) && entry.inputs == inputs) {
            return Ok(entry.proposal.clone());
        }
        let proposal = Arc::new(Proposal::new(analysis, &inputs.request, register, &|_| {})?);
        entries.truncate(CACHED - 1);
        entries.push_front(Entry { analysis: weak, inputs, proposal: proposal.clone() });
        Ok(proposal)
    }
}
