//! Tries one step with one choice of options after another, with as few dry runs as the cache allows.

use std::cell::Cell;

use super::pod_verdict_cache::{CacheKey, Lookup, PodVerdictCache};
use crate::admission::AdmissionResult;
use crate::attack::Variant;
use crate::attack::request_options::RequestOptions;
use crate::attack::step_context::StepContext;
use crate::probe::dry_run::DryRun;
use crate::probe::outcome::Attempt;
use crate::probe::request_shape::RequestShape;

/// For one step, one example of its targets and one caller.
pub struct Attempts<'s, 'a> {
    pub dry_run: &'s DryRun<'a>,
    pub pod_verdicts: &'s PodVerdictCache<'a>,
    pub context: &'s StepContext<'s>,
    pub variant: &'static Variant,
    /// Absent unless the step creates a pod, and verdicts are cached.
    pub step_key: Option<CacheKey>,
    /// Set once an attempt has had a request that no [`CacheKey`] describes, such as the creation of a ServiceAccount.
    pub has_unkeyed_request: Cell<bool>,
}

/// A request's shape, and the attempt unless that is not wanted.
type Tried = (RequestShape, Option<Attempt>);

impl<'s, 'a> Attempts<'s, 'a> {
    pub fn new(
        dry_run: &'s DryRun<'a>,
        pod_verdicts: &'s PodVerdictCache<'a>,
        context: &'s StepContext<'s>,
        variant: &'static Variant,
    ) -> Self {
        Self { dry_run, pod_verdicts, context, variant, step_key: None, has_unkeyed_request: Cell::new(false) }
    }

    pub fn key(&self, options: &RequestOptions) -> Option<CacheKey> {
        let context = StepContext { options, ..*self.context };
        self.pod_verdicts.key(&self.dry_run.chain, &context, self.step_key.as_ref()?)
    }

    /// Absent if the variant has no plan with these options.
    pub fn with(&self, options: RequestOptions) -> Option<Attempt> {
        self.if_wanted(options, |_| true)
    }

    pub fn if_wanted(&self, options: RequestOptions, is_wanted: impl Fn(&Attempt) -> bool) -> Option<Attempt> {
        self.try_out(options, is_wanted)?.1
    }

    /// The cached verdicts of some guards are enough to turn an attempt down. So `is_wanted` must never accept an
    /// attempt that it would turn down with fewer guards in the way.
    pub fn try_out(&self, options: RequestOptions, is_wanted: impl Fn(&Attempt) -> bool) -> Option<Tried> {
        let dry_run = self.dry_run;
        let context = StepContext { options: &options, ..*self.context };
        let run = || dry_run.run_example(&context, self.variant);
        let tried = |shape: RequestShape, mut admission: AdmissionResult| {
            dry_run.unproved.downgrade(&dry_run.chain, &context, shape, &mut admission);
            (shape, Some(Attempt::new(options.clone(), shape, admission)).filter(&is_wanted))
        };
        let key = self.key(&options);
        if let Some(key) = &key {
            let cached = self.pod_verdicts.get(key, context.targets.namespace);
            #[cfg(test)]
            assert!(cached.agrees_with(run), "the cache key of {} lacks a part with {options:?}", self.variant.id);
            match cached {
                Lookup::Miss => {}
                Lookup::NoPlan => return None,
                Lookup::AllGuards(shape, admission) => return Some(tried(shape, admission)),
                Lookup::SomeGuards(shape, admission) => {
                    if let unwanted @ (_, None) = tried(shape, admission) {
                        return Some(unwanted);
                    }
                }
            }
        }
        let result = run();
        let is_cached = key.is_some_and(|key| self.pod_verdicts.insert(&dry_run.chain, &key, result.as_ref()));
        if !is_cached {
            self.has_unkeyed_request.set(true);
        }
        let result = result?;
        Some(tried(RequestShape::of(&result.plan), result.admission))
    }
}
