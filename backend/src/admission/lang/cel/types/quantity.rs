//! Resource quantities, such as `500m` and `1.5Gi`.

const NANOS: i128 = 1_000_000_000;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// From 10⁻⁹ upwards, in thousands.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    /// Kubernetes rounds anything finer up.
    pub nanos: i128,
    /// Kubernetes goes by how it was written: `1000m` is no integer.
    is_integer: bool,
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
        let scaled = digits.checked_mul(factor)?;
        let power_of_ten = 10_i128.checked_pow((scale + 9).unsigned_abs());
        let nanos = match power_of_ten {
            _ if scale >= -9 => scaled.checked_mul(power_of_ten?)?,
            Some(divisor) => scaled / divisor + i128::from(scaled % divisor != 0),
            None => scaled.signum(),
        };
        Some(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, is_integer: scale >= 0 })
    }

    pub fn to_integer(self) -> Option<i64> {
        if self.is_integer { (self.nanos / NANOS).try_into().ok() } else { None }
    }

    pub fn to_float(self) -> f64 {
        self.nanos as f64 / NANOS as f64
    }

    /// Adds `other` times `sign`. `None` on overflow.
    pub fn checked_add(self, other: Self, sign: i128) -> Option<Self> {
        let nanos = self.nanos.checked_add(other.nanos.checked_mul(sign)?)?;
        Some(Self { nanos, is_integer: self.is_integer && other.is_integer })
    }
}
