//! The options that a search for a bypass has ended with. Where no guard tells two steps apart, nor what their
//! namespaces have to borrow, the second search would take the same turns. So it tries only those options.
//!
//! The key shows only how the guards of a pod's creation see a step. A search that has sent any other request, such as for
//! a new ServiceAccount or a claim, is not kept: other policies judge that one, and may differ between the namespaces.

use std::cell::RefCell;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::attempts::Attempts;
use super::namespace_templates::NamespaceTemplates;
use crate::admission::cache::reads::Digest;
use crate::admission::policy::Exemption;
use crate::attack::request_options::RequestOptions;
use crate::probe::outcome::Attempt;

/// The cache is emptied when it holds this many searches.
const MAX_SEARCHES: usize = 50_000;

/// What one search begins with.
#[derive(Clone, Copy)]
pub struct SearchInput<'s, 'a> {
    pub attempts: &'s Attempts<'s, 'a>,
    /// The options to start from: one for each class of controller to rewrite.
    pub starts: &'s [RequestOptions],
    pub templates: &'s NamespaceTemplates,
}

/// Options that name a namespace's own objects by their places in a [`SearchInput`].
struct PortableOptions {
    options: RequestOptions,
    start: usize,
    template: Option<usize>,
    /// For each `Exemption::Account`, in order.
    accounts: Vec<usize>,
}

#[derive(Default)]
pub struct SearchCache(RefCell<FxHashMap<u128, Vec<PortableOptions>>>);

impl SearchCache {
    /// Each attempt is judged anew for this very step.
    pub fn get_or_search(&self, input: SearchInput<'_, '_>, search: impl FnOnce() -> Vec<Attempt>) -> Vec<Attempt> {
        let Some(key) = input.key() else { return search() };
        let repeat = |known: &Vec<PortableOptions>| -> Option<Vec<Attempt>> {
            known.iter().map(|portable| input.attempts.with(input.resolve(portable)?)).collect()
        };
        if let Some(repeated) = self.0.borrow().get(&key).and_then(repeat) {
            return repeated;
        }
        let found = search();
        if input.attempts.has_unkeyed_request.get() {
            return found;
        }
        if let Some(portable) = found.iter().map(|attempt| input.make_portable(&attempt.outcome.options)).collect() {
            let mut searches = self.0.borrow_mut();
            if searches.len() >= MAX_SEARCHES {
                searches.clear();
            }
            searches.insert(key, portable);
        }
        found
    }
}

impl SearchInput<'_, '_> {
    /// Absent for a step whose verdicts are not cached.
    fn key(self) -> Option<u128> {
        let mut digest = Digest::of(self.templates.fingerprint);
        for start in self.starts {
            self.attempts.key(start)?.hash(&mut digest);
        }
        Some(digest.wide())
    }

    fn make_portable(self, options: &RequestOptions) -> Option<PortableOptions> {
        let start = self.starts.iter().position(|start| start.controller == options.controller)?;
        let template = match options.template_from {
            Some(copied) => Some(self.templates.workloads.iter().position(|&workload| workload == copied)?),
            None => None,
        };
        let mut accounts = Vec::new();
        for exemption in &options.exemptions {
            if let Exemption::Account(name) = exemption {
                accounts.push(self.templates.accounts.iter().position(|account| account == name)?);
            }
        }
        Some(PortableOptions { options: options.clone(), start, template, accounts })
    }

    fn resolve(self, portable: &PortableOptions) -> Option<RequestOptions> {
        let mut options = portable.options.clone();
        options.controller.clone_from(&self.starts.get(portable.start)?.controller);
        if let Some(template) = portable.template {
            options.template_from = Some(*self.templates.workloads.get(template)?);
        }
        let mut accounts = portable.accounts.iter();
        for exemption in &mut options.exemptions {
            if let Exemption::Account(name) = exemption {
                name.clone_from(self.templates.accounts.get(*accounts.next()?)?);
            }
        }
        Some(options)
    }
}
