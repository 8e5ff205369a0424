//! The uploads that are being imported, and the failures that no client was there to hear of.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::import::Progress;

/// Older ones are only in the log.
const FAILURES_KEPT: usize = 10;

pub struct Import {
    /// Its first file.
    pub file: String,
    /// It goes on without its client.
    pub is_detached: bool,
    pub progress: Arc<Progress>,
}

#[derive(Default)]
pub struct Imports {
    under_way: Mutex<Vec<Weak<Import>>>,
    failures: Mutex<Vec<String>>,
}

impl Imports {
    /// The import is listed until it is dropped.
    pub fn begin(&self, file: String, is_detached: bool) -> Arc<Import> {
        let import = Arc::new(Import { file, is_detached, progress: Arc::default() });
        let mut imports = self.under_way.lock().unwrap_or_else(PoisonError::into_inner);
        imports.retain(|import| import.strong_count() > 0);
        imports.push(Arc::downgrade(&import));
        import
    }

    pub fn under_way(&self) -> Vec<Arc<Import>> {
        self.under_way.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).collect()
    }

    pub fn add_failure(&self, message: String) {
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        if failures.len() == FAILURES_KEPT {
            failures.remove(0);
        }
        failures.push(message);
    }

    /// Each is shown once.
    pub fn take_failures(&self) -> Vec<String> {
        std::mem::take(&mut self.failures.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
