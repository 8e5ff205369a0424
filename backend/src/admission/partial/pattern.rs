//! Tests on text. Each is a regular expression, so that a text can be found that passes some and fails others.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind};
use rustc_hash::{FxHashMap, FxHashSet};

/// The search for a text gives up after this many states of the product automaton.
const MAX_STATES: usize = 5_000;
const MAX_AUTOMATON_BYTES: usize = 1 << 20;
/// Each cache below is emptied when it has this many entries.
const MAX_CACHED: usize = 1_024;

type Cached<K, V> = RefCell<FxHashMap<K, V>>;

thread_local! {
    static REGEXES: Cached<Arc<str>, Option<Regex>> = RefCell::default();
    static AUTOMATA: Cached<Pattern, Option<Rc<DFA>>> = RefCell::default();
    static EXAMPLES: Cached<Vec<(Pattern, bool)>, Example> = RefCell::default();
}

fn cached<K: Hash + Eq, V>(cache: &mut FxHashMap<K, V>, key: K, compute: impl FnOnce(&K) -> V) -> &V {
    if cache.len() >= MAX_CACHED {
        cache.clear();
    }
    cache.entry(key).or_insert_with_key(compute)
}

/// The characters that an example is made of where it has a choice, best first.
const PREFERRED: &[u8] = b"a1bcdefghijklmnopqrstuvwxyz023456789-./:";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Pattern {
    Exactly(Arc<str>),
    /// In the syntax of the `regex` crate. It may match anywhere in the text.
    Regex(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Example {
    Found(String),
    Impossible,
    /// A pattern is invalid, or the search reached its limit.
    Undecided,
}

impl Pattern {
    pub fn exactly(text: &str) -> Self {
        Self::Exactly(text.into())
    }

    pub fn regex(regex: &str) -> Self {
        Self::Regex(regex.into())
    }

    pub fn prefix(text: &str) -> Self {
        Self::regex(&format!("^{}", regex::escape(text)))
    }

    pub fn suffix(text: &str) -> Self {
        Self::regex(&format!("{}$", regex::escape(text)))
    }

    pub fn substring(text: &str) -> Self {
        Self::regex(&regex::escape(text))
    }

    /// `*` stands for any text, and `?` for one character.
    pub fn wildcard(glob: &str) -> Self {
        if !glob.contains(['*', '?']) {
            return Self::exactly(glob);
        }
        Self::regex(&format!("(?s)^{}$", regex::escape(glob).replace(r"\*", ".*").replace(r"\?", ".")))
    }

    /// Absent if the pattern cannot be compiled.
    pub fn is_match(&self, text: &str) -> Option<bool> {
        match self {
            Self::Exactly(wanted) => Some(**wanted == *text),
            Self::Regex(regex) => REGEXES.with_borrow_mut(|regexes| {
                let compile = |regex: &Arc<str>| RegexBuilder::new(regex).size_limit(MAX_AUTOMATON_BYTES).build().ok();
                Some(cached(regexes, regex.clone(), compile).as_ref()?.is_match(text))
            }),
        }
    }
}

/// A shortest text that matches each pattern that is paired with `true`, and none that is paired with `false`.
pub fn example(tests: &[(Pattern, bool)]) -> Example {
    let only_choice = tests.iter().find_map(|test| match test {
        (Pattern::Exactly(text), true) => Some(text),
        _ => None,
    });
    let Some(text) = only_choice else {
        let mut tests = tests.to_vec();
        tests.sort_unstable();
        tests.dedup();
        let find = |tests: &Vec<(Pattern, bool)>| search(tests).unwrap_or(Example::Undecided);
        return EXAMPLES.with_borrow_mut(|examples| cached(examples, tests, find).clone());
    };
    let passes: Vec<Option<bool>> =
        tests.iter().map(|(pattern, wanted)| Some(pattern.is_match(text)? == *wanted)).collect();
    if passes.contains(&Some(false)) {
        Example::Impossible
    } else if passes.contains(&None) {
        Example::Undecided
    } else {
        Example::Found(text.to_string())
    }
}

/// Breadth-first search of the product of the patterns' automata.
fn search(tests: &[(Pattern, bool)]) -> Option<Example> {
    let mut automata: Vec<Automaton> =
        tests.iter().map(|(pattern, _)| Automaton::new(pattern)).collect::<Option<_>>()?;
    let alphabet = distinct_bytes(&automata);
    let start: Vec<LazyStateID> = automata.iter().map(|automaton| automaton.start).collect();
    let mut seen = FxHashSet::from_iter([start.clone()]);
    let mut queue = VecDeque::from([(start, Vec::new())]);
    while let Some((states, text)) = queue.pop_front() {
        let mut passes = true;
        for ((automaton, &state), (_, wanted)) in automata.iter_mut().zip(&states).zip(tests) {
            passes &= automaton.accepts(state)? == *wanted;
        }
        if passes {
            return String::from_utf8(text).ok().map(Example::Found);
        }
        for &byte in &alphabet {
            let moves = automata.iter_mut().zip(&states).map(|(automaton, &state)| automaton.next(state, byte));
            let next: Vec<LazyStateID> = moves.collect::<Option<_>>()?;
            let is_dead_end = next.iter().zip(tests).any(|(state, (_, wanted))| *wanted && state.is_dead());
            if !is_dead_end && seen.insert(next.clone()) {
                queue.push_back((next, [&text[..], &[byte]].concat()));
            }
        }
        if seen.len() > MAX_STATES {
            return None;
        }
    }
    Some(Example::Impossible)
}

/// One byte of each class that the automata treat alike.
fn distinct_bytes(automata: &[Automaton]) -> Vec<u8> {
    let mut classes = FxHashSet::default();
    let class = |byte: u8| Vec::from_iter(automata.iter().map(|automaton| automaton.dfa.byte_classes().get(byte)));
    let bytes = PREFERRED.iter().copied().chain(b'!'..=b'~').chain(0..=u8::MAX);
    bytes.filter(|&byte| classes.insert(class(byte))).collect()
}

/// Accepts the whole texts that a pattern matches.
struct Automaton {
    dfa: Rc<DFA>,
    cache: Cache,
    start: LazyStateID,
}

impl Automaton {
    fn new(pattern: &Pattern) -> Option<Self> {
        let dfa = AUTOMATA.with_borrow_mut(|automata| cached(automata, pattern.clone(), Self::compile).clone())?;
        let mut cache = dfa.create_cache();
        let start = dfa.start_state(&mut cache, &start::Config::new().anchored(Anchored::Yes)).ok()?;
        Some(Self { dfa, cache, start })
    }

    fn compile(pattern: &Pattern) -> Option<Rc<DFA>> {
        let whole = match pattern {
            Pattern::Exactly(text) => format!(r"{}\z", regex::escape(text)),
            Pattern::Regex(regex) => format!(r"(?s:.*)(?:{regex})(?s:.*)\z"),
        };
        // Clearing the cache would make the states that the search holds invalid, so a full cache is an error.
        let config = DFA::config().match_kind(MatchKind::All).minimum_cache_clear_count(Some(0));
        let limits = thompson::Config::new().nfa_size_limit(Some(MAX_AUTOMATON_BYTES));
        DFA::builder().configure(config).thompson(limits).build(&whole).ok().map(Rc::new)
    }

    fn next(&mut self, state: LazyStateID, byte: u8) -> Option<LazyStateID> {
        self.dfa.next_state(&mut self.cache, state, byte).ok()
    }

    fn accepts(&mut self, state: LazyStateID) -> Option<bool> {
        Some(self.dfa.next_eoi_state(&mut self.cache, state).ok()?.is_match())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Example {
        Example::Found(text.to_owned())
    }

    #[test]
    fn an_example_passes_some_tests_and_fails_others() {
        let debug = Pattern::regex("^debug-[0-9]+$");
        assert_eq!(example(&[(debug.clone(), true)]), found("debug-1"));
        assert_eq!(example(&[(debug, true), (Pattern::suffix("1"), false)]), found("debug-0"));
        assert_eq!(example(&[(Pattern::wildcard("a?*.io"), true)]), found("aa.io"));
    }

    #[test]
    fn contradictory_tests_have_no_example() {
        let etc = Pattern::regex("^/+etc/*$");
        assert_eq!(example(&[(etc.clone(), true), (Pattern::prefix("/data"), true)]), Example::Impossible);
        assert_eq!(example(&[(etc.clone(), true), (Pattern::substring("tc"), false)]), Example::Impossible);
        assert_eq!(example(&[(Pattern::exactly("/var"), true), (etc, true)]), Example::Impossible);
    }

    #[test]
    fn a_search_that_cannot_finish_decides_nothing() {
        assert_eq!(example(&[(Pattern::regex("("), true)]), Example::Undecided);
        let hard = Pattern::regex("^[ab]*a[ab]{20}$");
        assert_eq!(example(&[(hard.clone(), true), (hard, false)]), Example::Undecided);
    }
}
