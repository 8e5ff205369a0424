//! Checks JSON's grammar and notes where each value lies, in one pass that takes eight bytes at a time.

use std::ops::Range;

use serde::de::IgnoredAny;

/// A key or a value.
#[derive(Clone, Copy)]
pub struct Token([u32; 3]);

impl Token {
    /// The limit on an object's size keeps these small.
    pub fn new(start: usize, end: usize, count: usize) -> Self {
        Self([start as u32, end as u32, count as u32])
    }

    pub fn span(self) -> Range<usize> {
        self.0[0] as usize..self.0[1] as usize
    }

    /// How many tokens a map or a list holds, at any depth, or how many escapes a string has.
    pub fn count(self) -> usize {
        self.0[2] as usize
    }
}

pub struct Scan {
    /// In the order in which they start.
    pub tokens: Vec<Token>,
    pub depth: usize,
    pub end: usize,
}

/// Enough for most pods.
const USUAL_TOKENS: usize = 1024;
const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);

/// Gives nothing if the value is invalid or cut short.
pub fn first_value(text: &[u8]) -> Option<Scan> {
    let mut tokens = Vec::with_capacity(USUAL_TOKENS);
    // The token and the closing bracket of each map and list that is open.
    let mut open: Vec<(usize, u8)> = Vec::with_capacity(16);
    let (mut at, mut depth) = (0, 0);
    loop {
        let (start, opening) = next(text, at)?;
        at = match opening {
            b'"' => string(text, start, &mut tokens)?,
            b'{' | b'[' => {
                let closing = if opening == b'{' { b'}' } else { b']' };
                open.push((tokens.len(), closing));
                tokens.push(Token::new(start, start, 0));
                depth = depth.max(open.len());
                let (first, byte) = next(text, start + 1)?;
                if byte != closing {
                    at = if opening == b'{' { key(text, first, &mut tokens)? } else { first };
                    continue;
                }
                first
            }
            _ => literal(text, start, &mut tokens)?,
        };
        // A value has ended, and with it perhaps those around it.
        loop {
            let Some(&(index, closing)) = open.last() else {
                tokens.shrink_to_fit();
                return Some(Scan { tokens, depth, end: at });
            };
            let (place, byte) = next(text, at)?;
            at = place + 1;
            match byte {
                b',' if closing == b'}' => break at = key(text, at, &mut tokens)?,
                b',' => break,
                _ if byte == closing => {
                    tokens[index] = Token::new(tokens[index].span().start, at, tokens.len() - index - 1)
                }
                _ => return None,
            }
            open.pop();
        }
    }
}

/// The eight bytes from here on, with zeros past the end. The first is the lowest.
#[inline(always)]
fn word(text: &[u8], at: usize) -> u64 {
    match text.get(at..at + 8).and_then(|bytes| bytes.try_into().ok()) {
        Some(bytes) => u64::from_le_bytes(bytes),
        None => text.iter().skip(at).rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// The next byte that is not white space, and its place.
#[inline(always)]
fn next(text: &[u8], mut at: usize) -> Option<(usize, u8)> {
    loop {
        match *text.get(at)? {
            byte @ b'!'.. => return Some((at, byte)),
            b' ' | b'\t' | b'\r' => at += 1,
            b'\n' => {
                at += 1;
                let others = |at| word(text, at) ^ (EACH_BYTE * u64::from(b' '));
                while others(at) == 0 {
                    at += 8;
                }
                at += others(at).trailing_zeros() as usize / 8;
            }
            _ => return None,
        }
    }
}

/// Takes a key and its colon.
#[inline(always)]
fn key(text: &[u8], at: usize, tokens: &mut Vec<Token>) -> Option<usize> {
    let (start, b'"') = next(text, at)? else { return None };
    let (colon, b':') = next(text, string(text, start, tokens)?)? else { return None };
    Some(colon + 1)
}

#[inline(always)]
fn string(text: &[u8], start: usize, tokens: &mut Vec<Token>) -> Option<usize> {
    // Sets the top bit of the first byte that is below the bound, and of none before it.
    let below = |word: u64, bound: u8| word.wrapping_sub(EACH_BYTE * u64::from(bound)) & !word & (EACH_BYTE << 7);
    let equal = |word: u64, byte: u8| below(word ^ (EACH_BYTE * u64::from(byte)), 1);
    let (mut at, mut escapes) = (start + 1, 0);
    loop {
        let word = word(text, at);
        let stops = equal(word, b'"') | equal(word, b'\\') | below(word, b' ');
        if stops == 0 {
            at += 8;
            continue;
        }
        at += stops.trailing_zeros() as usize / 8;
        if *text.get(at)? == b'"' {
            tokens.push(Token::new(start, at + 1, escapes));
            return Some(at + 1);
        }
        escapes += 1;
        at += match &text[at..] {
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', digits @ ..] if digits.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
    }
}

/// Takes a number, a boolean or null.
fn literal(text: &[u8], start: usize, tokens: &mut Vec<Token>) -> Option<usize> {
    let rest = &text[start..];
    let length = rest.iter().take_while(|&&byte| byte > b' ' && !matches!(byte, b',' | b']' | b'}')).count();
    let is_valid = match &rest[..length] {
        b"true" | b"false" | b"null" | b"0" => true,
        [b'1'..=b'9', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => true,
        other => serde_json::from_slice::<IgnoredAny>(other).is_ok(),
    };
    tokens.push(Token::new(start, start + length, 0));
    is_valid.then_some(start + length)
}
