//! How a figure is shown.

/// Times are given in seconds, and sizes in bytes, but for memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Skims,
    PlainScans,
    Times,
    Seconds,
    Milliseconds,
    Kilobytes,
    Megabytes,
    Mebibytes,
}

impl Unit {
    /// The figure in this unit.
    pub fn scale(self, figure: f64) -> f64 {
        match self {
            Self::Milliseconds => figure * 1e3,
            Self::Kilobytes => figure / 1e3,
            Self::Megabytes => figure / 1e6,
            _ => figure,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Skims => "skims",
            Self::PlainScans => "plain scans",
            Self::Times => "times",
            Self::Seconds => "s",
            Self::Milliseconds => "ms",
            Self::Kilobytes => "kB",
            Self::Megabytes => "MB",
            Self::Mebibytes => "MiB",
        }
    }

    /// A figure is infinite, or no number, if it comes from a command that outlasted the patience.
    pub fn number(self, figure: f64) -> String {
        let decimals = match self {
            Self::Skims | Self::Seconds => 2,
            Self::PlainScans | Self::Times | Self::Megabytes => 1,
            Self::Milliseconds | Self::Kilobytes | Self::Mebibytes => 0,
        };
        if figure.is_finite() { format!("{:.decimals$}", self.scale(figure)) } else { "unfinished".to_owned() }
    }

    pub fn show(self, figure: f64) -> String {
        let number = self.number(figure);
        if figure.is_finite() { format!("{number} {}", self.name()) } else { number }
    }
}
