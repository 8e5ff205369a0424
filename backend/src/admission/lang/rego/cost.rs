//! What a call of a built-in function is charged before it runs.

use regorus::Value;

use super::meter::{BYTES_PER_STEP, items};

/// Whether regorus would build a number of thousands of digits from the text.
pub fn is_huge_number(text: &str) -> bool {
    let exponent = text.split_once(['e', 'E']).and_then(|(_, after)| {
        after.replace(['_', '+', '-'], "").trim_end_matches(|last: char| !last.is_ascii_digit()).parse::<u32>().ok()
    });
    text.bytes().filter(u8::is_ascii_digit).count() > 400 || exponent.is_some_and(|exponent| exponent > 400)
}

/// The steps that a function pays beforehand, if it can give far more than it is given or take far longer.
pub fn upfront_steps(name: &str, arguments: &[Value], weight: usize) -> usize {
    let bytes = |value: &Value| value.as_string().map_or(0, |text| text.len());
    let number = |value: &Value| value.as_f64().unwrap_or(if value.as_number().is_ok() { f64::MAX } else { 0.0 });
    let product = |a: usize, b: usize| a.saturating_mul(b) / BYTES_PER_STEP;
    match (name, arguments) {
        ("numbers.range" | "numbers.range_step", [from, to, step @ ..]) => {
            ((number(to) - number(from)).abs() / step.first().map_or(1.0, number).max(1.0)) as usize
        }
        ("bits.lsh", [_, shift]) => number(shift) as usize,
        ("to_number" | "units.parse" | "units.parse_bytes", [Value::String(text)]) if is_huge_number(text) => {
            usize::MAX
        }
        ("concat", [separator, list]) => product(bytes(separator), items(list).count()),
        ("replace", [text, _, new]) => product(bytes(text) + 1, bytes(new)),
        ("strings.replace_n", [pairs, text]) => {
            // Each replacement may be replaced in its turn.
            let factors = pairs.as_object().into_iter().flat_map(|pairs| pairs.iter());
            let factors =
                factors.map(|(old, new)| bytes(new).div_ceil(bytes(old).max(1)) + usize::from(bytes(old) == 0));
            factors.fold(bytes(text) + 1, |size, factor| size.saturating_mul(factor.max(1))) / BYTES_PER_STEP
        }
        ("split" | "indexof_n", [text, part]) => bytes(text) / bytes(part).max(1),
        ("sprintf", [Value::String(format), _]) => {
            let widths = format.split('%').skip(1).map(|verb| {
                let flags = verb.split(|next: char| next.is_ascii_alphabetic()).next().unwrap_or_default();
                let numbers = flags.split(|next: char| !next.is_ascii_digit()).filter_map(|run| run.parse().ok());
                let width = if flags.contains('*') { 1_000_000 } else { numbers.max().unwrap_or(0) };
                width / BYTES_PER_STEP + if flags.contains('[') { weight } else { 0 }
            });
            widths.fold(0, usize::saturating_add)
        }
        ("json.patch", [_, operations]) => {
            let copies = items(operations).filter(|operation| operation["op"] == "copy".into()).count();
            weight.saturating_mul(items(operations).count().saturating_add(1 << copies.min(40)))
        }
        ("json.marshal_with_options", [_, options]) => weight.saturating_mul(items(options).map(bytes).sum()),
        ("re_match" | "regex.match", [pattern, text]) => product(bytes(text) + 100, bytes(pattern)) / 4,
        ("regex.replace", [text, pattern, new]) => 500 + product(bytes(text) + 1, bytes(pattern) + bytes(new)),
        ("strings.any_prefix_match" | "strings.any_suffix_match", [texts, _]) => product(items(texts).count(), weight),
        _ if name.starts_with("regex.") || name.starts_with("glob.") => 500 + weight.saturating_mul(weight),
        _ => 0,
    }
}
