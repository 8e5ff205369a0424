//! Resource quantities, such as `500m` and `1.5Gi`.

use std::cmp::Ordering;

use super::bounds::{Evaluated, Fault};
use super::value::Val;

const NANOS: i128 = 1_000_000_000;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// From 10⁻⁹ upwards, in thousands.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    /// Kubernetes rounds anything finer up.
    pub nanos: i128,
    /// Kubernetes goes by how it was written: `1000m` is no integer.
    whole: bool,
}

impl Quantity {
    /// `None` too for a quantity above 10²⁹.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|next: char| !next.is_ascii_digit() && next != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (integer, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{integer}{fraction}").parse().ok()?;
        let place = |suffixes: &[&str]| (0..).zip(suffixes).find(|(_, known)| **known == suffix).map(|(at, _)| at);
        let (factor, exponent): (i128, i32) = match (place(&BINARY), place(&DECIMAL)) {
            (Some(power), _) => (1 << (10 * (power + 1)), 0),
            (_, Some(power)) => (1, 3 * power - 9),
            _ => (1, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()),
        };
        let scale = exponent - i32::from(i16::try_from(fraction.len()).ok()?);
        let (scaled, ten) = (digits.checked_mul(factor)?, 10_i128.checked_pow((scale + 9).unsigned_abs()));
        let nanos = match ten {
            _ if scale >= -9 => scaled.checked_mul(ten?)?,
            Some(ten) => scaled / ten + i128::from(scaled % ten != 0),
            None => scaled.signum(),
        };
        Some(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, whole: scale >= 0 })
    }

    fn to_integer(self) -> Option<i64> {
        (self.nanos / NANOS).try_into().ok().filter(|_| self.whole)
    }

    fn plus(self, other: Self, sign: i128) -> Evaluated {
        let nanos = other.nanos.checked_mul(sign).and_then(|other| self.nanos.checked_add(other));
        let nanos = nanos.ok_or_else(|| Fault::Gap("a quantity is too large".to_owned()))?;
        Ok(Val::Quantity(Self { nanos, whole: self.whole && other.whole }))
    }
}

/// A manifest may give a number, which the API server turns into text before a policy sees it.
fn read(value: &Val) -> Option<Option<Quantity>> {
    match value {
        Val::Text(text) => Some(Quantity::parse(text)),
        Val::Int(number) => Some(Quantity::parse(&number.to_string())),
        Val::Double(number) => Some(Quantity::parse(&number.to_string())),
        Val::Quantity(quantity) => Some(Some(*quantity)),
        _ => None,
    }
}

/// The three comparisons that quantities and versions have.
pub fn comparison(name: &str, order: Ordering) -> Option<Evaluated> {
    Some(Ok(match name {
        "isGreaterThan" => Val::Bool(order.is_gt()),
        "isLessThan" => Val::Bool(order.is_lt()),
        "compareTo" => Val::Int(order as i64),
        _ => return None,
    }))
}

pub fn call(name: &str, values: &[Val]) -> Option<Evaluated> {
    let error = |message: &str| Fault::Error(message.to_owned());
    Some(match (name, values) {
        ("quantity", [value]) => read(value)?.map(Val::Quantity).ok_or_else(|| error("not a quantity")),
        ("isQuantity", [value]) => Ok(Val::Bool(read(value)?.is_some())),
        ("sign", [Val::Quantity(own)]) => Ok(Val::Int(own.nanos.cmp(&0) as i64)),
        ("isInteger", [Val::Quantity(own)]) => Ok(Val::Bool(own.to_integer().is_some())),
        ("asInteger", [Val::Quantity(own)]) => {
            own.to_integer().map(Val::Int).ok_or_else(|| error("cannot convert value to integer"))
        }
        ("asApproximateFloat", [Val::Quantity(own)]) => Ok(Val::Double(own.nanos as f64 / NANOS as f64)),
        ("add", [Val::Quantity(own), other]) => own.plus(read(other)??, 1),
        ("sub", [Val::Quantity(own), other]) => own.plus(read(other)??, -1),
        (_, [Val::Quantity(a), Val::Quantity(b)]) => comparison(name, a.nanos.cmp(&b.nanos))?,
        _ => return None,
    })
}
