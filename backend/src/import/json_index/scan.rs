//! Checks JSON's grammar and notes where each value lies, in one pass that takes eight bytes at a time.

use std::ops::Range;

use serde::de::IgnoredAny;

/// A key or a value.
#[derive(Clone, Copy)]
pub struct Token {
    start: u32,
    end: u32,
    /// How many tokens lie within it, at any depth.
    pub inner: u32,
    /// Its first byte.
    pub opening: u8,
    /// It is a string without escapes.
    pub is_plain: bool,
}

impl Token {
    /// The limit on an object's size keeps places small.
    pub fn new(opening: u8, span: Range<usize>) -> Self {
        Self { start: span.start as u32, end: span.end as u32, inner: 0, opening, is_plain: false }
    }

    pub fn span(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub struct Scan {
    /// In the order in which they start.
    pub tokens: Vec<Token>,
    pub depth: usize,
    pub end: usize,
}

/// Enough for most objects.
const USUAL_TOKENS: usize = 512;
const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);

/// Gives nothing if the value is invalid or cut short.
pub fn first_value(text: &[u8]) -> Option<Scan> {
    let mut tokens = Vec::with_capacity(USUAL_TOKENS.min(text.len() / 4));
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
                tokens.push(Token::new(opening, start..start));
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
                    tokens[index] = Token { end: at as u32, inner: (tokens.len() - index - 1) as u32, ..tokens[index] };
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
    Some(colon + 1 + usize::from(text.get(colon + 1) == Some(&b' ')))
}

#[inline(always)]
fn string(text: &[u8], start: usize, tokens: &mut Vec<Token>) -> Option<usize> {
    // Sets the top bit of the first byte that is below the bound, and of none before it.
    let below = |word: u64, bound: u8| word.wrapping_sub(EACH_BYTE * u64::from(bound)) & !word & (EACH_BYTE << 7);
    let equal = |word: u64, byte: u8| below(word ^ (EACH_BYTE * u64::from(byte)), 1);
    let (mut at, mut is_plain) = (start + 1, true);
    loop {
        let word = word(text, at);
        let stops = equal(word, b'"') | equal(word, b'\\') | below(word, b' ');
        if stops == 0 {
            at += 8;
            continue;
        }
        at += stops.trailing_zeros() as usize / 8;
        if *text.get(at)? == b'"' {
            tokens.push(Token { is_plain, ..Token::new(b'"', start..at + 1) });
            return Some(at + 1);
        }
        is_plain = false;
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
    tokens.push(Token::new(*rest.first()?, start..start + length));
    is_valid.then_some(start + length)
}
