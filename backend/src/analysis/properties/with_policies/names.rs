//! The names in generated clusters, and the tests that policies apply to them.

use fastrand::Rng;

/// The words of one kind's names, each of which is `PREFIX-SUFFIX`.
pub struct Names {
    prefixes: [&'static str; 2],
    suffixes: [&'static str; 2],
    /// No object has it. An attacker can use an exemption for it only where they choose the name.
    unused_prefix: &'static str,
}

pub const NODES: Names = Names { prefixes: ["edge", "gpu"], suffixes: ["east", "west"], unused_prefix: "spot" };
pub const NAMESPACES: Names = Names { prefixes: ["infra", "team"], suffixes: ["prod", "qa"], unused_prefix: "sandbox" };
pub const ACCOUNTS: Names = Names { prefixes: ["agent", "ci"], suffixes: ["canary", "main"], unused_prefix: "backup" };
pub const WORKLOADS: Names = Names { prefixes: ["db", "web"], suffixes: ["blue", "green"], unused_prefix: "debug" };
pub const SECRETS: Names = Names { prefixes: ["login", "tls"], suffixes: ["next", "prior"], unused_prefix: "demo" };
pub const IMAGES: Names = Names { prefixes: ["acme", "vendor"], suffixes: ["api", "shell"], unused_prefix: "ops" };
/// The values of the label `TIER`.
pub const TIERS: Names = Names { prefixes: ["gold", "silver"], suffixes: ["back", "front"], unused_prefix: "iron" };
pub const TIER: &str = "tier";

/// A user and a group that are not Kubernetes' own.
pub const USER: &str = "alice";
pub const GROUP: &str = "oncall";

#[derive(Clone)]
pub enum NameTest {
    Equals(String),
    Prefix(String),
    Suffix(String),
    Regex(String),
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize].clone()
}

impl Names {
    pub fn any(&self, rng: &mut Rng) -> String {
        format!("{}-{}", pick(rng, &self.prefixes), pick(rng, &self.suffixes))
    }

    /// Up to four different names. The first two share no word, so that most tests tell them apart.
    pub fn distinct(&self, rng: &mut Rng, count: usize) -> Vec<String> {
        let mut prefixes = self.prefixes;
        let mut suffixes = self.suffixes;
        rng.shuffle(&mut prefixes);
        rng.shuffle(&mut suffixes);
        let pairs = [(0, 0), (1, 1), (0, 1), (1, 0)];
        pairs[..count].iter().map(|&(prefix, suffix)| format!("{}-{}", prefixes[prefix], suffixes[suffix])).collect()
    }

    pub fn test(&self, rng: &mut Rng) -> NameTest {
        let prefix = if rng.u8(..5) == 0 { self.unused_prefix } else { pick(rng, &self.prefixes) };
        let suffix = pick(rng, &self.suffixes);
        match rng.u8(..7) {
            0 | 1 => NameTest::Prefix(format!("{prefix}-")),
            2 | 3 => NameTest::Suffix(format!("-{suffix}")),
            4 => NameTest::Regex(format!("^{prefix}-[a-z]+$")),
            5 => NameTest::Regex(format!("^({prefix}|{})-{suffix}", self.unused_prefix)),
            _ => NameTest::Equals(format!("{prefix}-{suffix}")),
        }
    }

    fn has_word(&self, word: &str) -> bool {
        self.prefixes.contains(&word) || self.suffixes.contains(&word) || self.unused_prefix == word
    }
}

impl NameTest {
    /// The same test as a pattern with `*`, if it can be written as one.
    pub fn wildcard(&self) -> Option<String> {
        match self {
            Self::Equals(name) => Some(name.clone()),
            Self::Prefix(prefix) => Some(format!("{prefix}*")),
            Self::Suffix(suffix) => Some(format!("*{suffix}")),
            Self::Regex(_) => None,
        }
    }
}

/// Replaces every generated word in the text, whether it is in a name or in a policy. The alphabet is mirrored, so
/// that the names also sort the other way round.
pub fn rename(text: &str) -> String {
    let mut renamed = String::new();
    for run in text.as_bytes().chunk_by(|one, next| one.is_ascii_alphabetic() == next.is_ascii_alphabetic()) {
        let word = str::from_utf8(run).unwrap();
        let kinds = [NODES, NAMESPACES, ACCOUNTS, WORKLOADS, SECRETS, IMAGES, TIERS];
        if kinds.iter().any(|names| names.has_word(word)) || [USER, GROUP].contains(&word) {
            renamed.extend(run.iter().map(|letter| char::from(b'z' - (letter - b'a'))));
        } else {
            renamed.push_str(word);
        }
    }
    renamed
}

#[test]
fn renaming_replaces_whole_words_in_names_and_in_policies() {
    assert_eq!(rename("node:gpu-east matches('^(ci|db)-') apiGroups"), "node:tkf-vzhg matches('^(xr|wy)-') apiGroups");
}
