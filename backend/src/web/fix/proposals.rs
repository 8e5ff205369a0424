//! The plans that are being made, and those that were last made. Ticking a change asks for the same plan again.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::analysis::Analysis;
use crate::analysis::accepted::{Acceptance, Day, Register};
use crate::analysis::fix::{FixRequest, Proposal};
use crate::app::work::{SharedJobs, Stage, Work};
use crate::web::error::WebError;
use crate::web::state::Loaded;

/// How many plans stay in memory.
const CACHED: usize = 4;

/// All that a plan depends on.
#[derive(Clone, PartialEq)]
struct Inputs {
    analysis: SameAnalysis,
    request: FixRequest,
    acceptances: Vec<Acceptance>,
    today: Day,
}

/// Identifies an analysis, without keeping it in memory.
#[derive(Clone)]
struct SameAnalysis(Weak<Analysis>);

impl PartialEq for SameAnalysis {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

type Made = VecDeque<(Inputs, Arc<Proposal>)>;

#[derive(Clone, Default)]
pub struct Proposals {
    /// Newest first.
    made: Arc<Mutex<Made>>,
    under_way: Arc<SharedJobs<Inputs, Result<Arc<Proposal>, WebError>>>,
}

impl Proposals {
    /// The page, the downloads, the overview and the report share a plan, also while it is being made.
    pub async fn get(
        &self,
        loaded: &Loaded,
        request: FixRequest,
        register: &Register,
    ) -> Result<Arc<Proposal>, WebError> {
        let analysis = SameAnalysis(Arc::downgrade(&loaded.analysis));
        let inputs = Inputs { analysis, request, acceptances: register.acceptances.clone(), today: register.today };
        if let Some((_, proposal)) = self.made().iter().find(|(known, _)| *known == inputs) {
            return Ok(proposal.clone());
        }
        let plan = self.clone().plan(loaded.clone(), inputs.clone());
        self.under_way.join(inputs, loaded.app.limits.grace, plan).result().await?
    }

    async fn plan(self, loaded: Loaded, inputs: Inputs) -> Result<Arc<Proposal>, WebError> {
        let stage = Stage::current();
        let plan = move |_: &_, analysis: &Analysis| {
            let register = Register::new(inputs.acceptances.clone(), inputs.today);
            let proposal = Arc::new(Proposal::new(analysis, &inputs.request, &register, &|now| stage.set(now))?);
            let mut made = self.made();
            made.retain(|(known, _)| known.analysis.0.strong_count() > 0);
            made.truncate(CACHED - 1);
            made.push_front((inputs, proposal.clone()));
            Ok(proposal)
        };
        loaded.queued(Work::Plan, plan).await
    }

    fn made(&self) -> MutexGuard<'_, Made> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
