//! What a new snapshot is filed under, and when two names of clusters count as one.

pub struct Label {
    pub name: String,
    pub if_taken: IfTaken,
    pub cluster: Option<ClusterName>,
    pub submitter: Submitter,
}

/// What to do when a snapshot's name is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfTaken {
    Fail,
    /// Adds a number to the name.
    Number,
    /// Keeps a snapshot that has the same content, and otherwise adds a number.
    Reuse,
}

pub enum ClusterName {
    /// The user gave it, so it replaces the name that the cluster had.
    Given(String),
    /// The collector recorded it, so it only names a cluster that has no name yet.
    Recorded(String),
}

impl ClusterName {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Given(name) | Self::Recorded(name) => name,
        }
    }
}

/// Who stores a snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Submitter {
    /// Has the database file or the server's main token.
    Owner,
    /// Has only the upload token, and so may neither rename a cluster nor use another cluster's name.
    Collector,
}

/// Names that differ only in case, in spacing or in characters that cannot be seen are the same name.
pub fn is_same_name(one: &str, other: &str) -> bool {
    normalized(one) == normalized(other)
}

fn normalized(name: &str) -> String {
    let visible: String = name.chars().filter(|&character| !is_invisible(character)).collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Control characters other than white space, and Unicode's `Default_Ignorable_Code_Point` property.
fn is_invisible(character: char) -> bool {
    if character.is_control() {
        return !character.is_whitespace();
    }
    matches!(
        u32::from(character),
        0xAD | 0x34F | 0x61C | 0x115F..=0x1160 | 0x17B4..=0x17B5 | 0x180B..=0x180F | 0x200B..=0x200F | 0x202A..=0x202E
            | 0x2060..=0x206F | 0x3164 | 0xFE00..=0xFE0F | 0xFEFF | 0xFFA0 | 0xFFF0..=0xFFF8 | 0x1BCA0..=0x1BCA3
            | 0x1D173..=0x1D17A | 0xE0000..=0xE0FFF
    )
}
