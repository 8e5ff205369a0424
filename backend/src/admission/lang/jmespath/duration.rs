//! Durations as Go writes them, such as `1h30m`, in nanoseconds.

pub const SECOND: i128 = 1_000_000_000;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const UNITS: [(&str, i128); 7] =
    [("h", HOUR), ("m", MINUTE), ("s", SECOND), ("ms", 1_000_000), ("µs", 1_000), ("us", 1_000), ("ns", 1)];

pub fn parse(text: &str) -> Option<i128> {
    let is_numeral = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut total = 0.0;
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (count, after) = rest.split_at(rest.find(|character| !is_numeral(character))?);
        let (unit, after) = after.split_at(after.find(is_numeral).unwrap_or(after.len()));
        total += count.parse::<f64>().ok()? * UNITS.iter().find(|(name, _)| *name == unit)?.1 as f64;
        rest = after;
        if rest.is_empty() {
            let signed = if text.starts_with('-') { -total } else { total };
            return (total <= i64::MAX as f64).then_some(signed.round() as i128);
        }
    }
}

pub fn print(nanos: i128) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let length = nanos.saturating_abs();
    let seconds = (length % MINUTE) as f64 / SECOND as f64;
    match UNITS.iter().find(|(_, unit)| length >= *unit) {
        Some((_, HOUR)) => format!("{sign}{}h{}m{seconds}s", length / HOUR, length % HOUR / MINUTE),
        Some((_, MINUTE)) => format!("{sign}{}m{seconds}s", length / MINUTE),
        Some((name, unit)) => format!("{sign}{}{name}", length as f64 / *unit as f64),
        None => "0s".to_owned(),
    }
}
