//! How much an import may read and keep. Each limit is far above what a cluster of 150,000 pods needs.

use std::cell::Cell;
use std::io::{self, Read};

use super::ImportError;

/// etcd stores no object above 1.5 MiB; indentation can multiply that.
pub const MAX_OBJECT: usize = 64 << 20;
/// In memory a value can take hundreds of bytes, however short its text is.
pub const MAX_VALUES: usize = 500_000;
/// Less text than this cannot have too many values.
pub const FEW_VALUES: usize = 2 * MAX_VALUES;

/// Archives may unpack to this many bytes, plus so many for each byte given and for each object found. Replicas
/// compress almost without bound, so a ratio alone would refuse real dumps.
const FREE_BYTES: u64 = 128 << 20;
const PER_BYTE: u64 = 100;
const PER_OBJECT: u64 = 32 << 10;

pub fn too_large() -> String {
    format!("an object is larger than {} MiB", MAX_OBJECT >> 20)
}

pub fn too_many_values() -> String {
    format!("an object has more than {MAX_VALUES} values")
}

/// The size of one object, which may come in several pieces.
#[derive(Default)]
pub struct Size {
    bytes: usize,
    values: usize,
}

impl Size {
    /// Adds a key, or an item that waits in a list, which takes far more memory than its text.
    pub fn add_item(&mut self, text: &[u8]) -> Result<(), String> {
        self.values += 1;
        self.add(text)
    }

    /// Adds the text of a JSON value. Small objects are not looked into, for speed.
    pub fn add(&mut self, text: &[u8]) -> Result<(), String> {
        self.bytes += text.len();
        if self.bytes > FEW_VALUES {
            self.values += values(text);
        }
        match (self.bytes > MAX_OBJECT, self.values > MAX_VALUES) {
            (true, _) => Err(too_large()),
            (_, true) => Err(too_many_values()),
            _ => Ok(()),
        }
    }
}

/// About how many values there are within the first JSON value of the text, which may be cut short.
pub fn values(text: &[u8]) -> usize {
    let (mut count, mut depth, mut rest) = (1, 0usize, text);
    while let [byte, after @ ..] = rest {
        rest = after;
        match byte {
            b'{' | b'[' => (count, depth) = (count + 1, depth + 1),
            b'}' | b']' | b',' | b':' if depth == 0 => break,
            b'}' | b']' if depth == 1 => break,
            b'}' | b']' => depth -= 1,
            b',' => count += 1,
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    count
}

fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(end) = memchr::memchr2(b'"', b'\\', text) {
        if text[end] == b'"' {
            return &text[end + 1..];
        }
        text = text.get(end + 2..).unwrap_or_default();
    }
    &[]
}

/// A total that an environment variable can change.
pub struct Quota {
    variable: &'static str,
    what: &'static str,
    limit: u64,
    /// How many of what is counted make one of what `limit` is in.
    unit: u64,
    used: Cell<u64>,
}

impl Quota {
    fn new(variable: &'static str, what: &'static str, usual: u64, unit: u64) -> Result<Self, ImportError> {
        let given = std::env::var_os(variable).map(|given| given.to_str().and_then(|given| given.parse().ok()));
        let limit = given.unwrap_or(Some(usual));
        let limit = limit.ok_or_else(|| ImportError::refused(variable, "expected a whole number"))?;
        Ok(Self { variable, what, limit, unit, used: Cell::new(0) })
    }

    /// The text of the objects that stay in memory.
    pub fn kept() -> Result<Self, ImportError> {
        Self::new("KUBEREACH_MAX_KEPT_MIB", "MiB of objects to keep in memory", 2 << 10, 1 << 20)
    }

    pub fn spend(&self, amount: usize) -> Result<(), String> {
        self.used.update(|used| used + amount as u64);
        if self.used.get() <= self.limit.saturating_mul(self.unit) {
            return Ok(());
        }
        Err(format!("the input has more than {} {}; `{}` sets this limit", self.limit, self.what, self.variable))
    }
}

/// What the thread that finds objects has read so far.
pub struct InputLimits {
    bytes: Quota,
    pub entries: Quota,
    pub documents: Quota,
    /// The items of lists that wait for their kind, and the tally of the audit logs.
    pub waiting: Quota,
    /// How many more bytes archives may unpack to.
    allowance: Cell<u64>,
}

impl InputLimits {
    pub fn new() -> Result<Self, ImportError> {
        Ok(Self {
            bytes: Quota::new("KUBEREACH_MAX_UNPACKED_MIB", "MiB when unpacked", 16 << 10, 1 << 20)?,
            entries: Quota::new("KUBEREACH_MAX_ENTRIES", "entries in its folders and archives", 500_000, 1)?,
            documents: Quota::new("KUBEREACH_MAX_OBJECTS", "objects", 2_000_000, 1)?,
            waiting: Quota::kept()?,
            allowance: Cell::new(FREE_BYTES),
        })
    }

    pub fn found_objects(&self, count: usize) {
        self.allowance.update(|left| left + PER_OBJECT * count as u64);
    }

    /// Counts bytes as the user gave them.
    pub fn give(&self, count: usize) -> Result<(), String> {
        crate::interrupt::check();
        self.allowance.update(|left| left + PER_BYTE * count as u64);
        self.bytes.spend(count)
    }

    fn unpack(&self, count: usize) -> Result<(), String> {
        let left = self.allowance.get().checked_sub(count as u64).ok_or_else(|| {
            let free = FREE_BYTES >> 20;
            format!("the archive unpacks to more than {free} MiB and {PER_BYTE} times its size, with too few objects")
        })?;
        self.allowance.set(left);
        self.bytes.spend(count)
    }

    pub fn given(&self, bytes: impl Read) -> impl Read {
        Counted(bytes, |count| self.give(count))
    }

    pub fn unpacked(&self, bytes: impl Read) -> impl Read {
        Counted(bytes, |count| self.unpack(count))
    }
}

struct Counted<R, F>(R, F);

impl<R: Read, F: Fn(usize) -> Result<(), String>> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1(count).map(|()| count).map_err(io::Error::other)
    }
}
