//! The targets. A time is a ratio to another time of the same run, so that it holds on any machine.

use crate::unit::Unit;

#[derive(PartialEq)]
pub struct Target {
    pub measure: &'static str,
    pub limit: Limit,
    pub unit: Unit,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    AtMost(f64),
    AtLeast(f64),
}

impl Limit {
    /// By how much the figure is better than the limit. That of an unfinished command is the least.
    pub fn margin(self, figure: f64) -> f64 {
        match self {
            _ if !figure.is_finite() => f64::NEG_INFINITY,
            Self::AtMost(most) => most - figure,
            Self::AtLeast(least) => figure - least,
        }
    }

    pub fn allows(self, figure: f64) -> bool {
        self.margin(figure) >= 0.0
    }
}

impl Target {
    pub fn show_limit(&self) -> String {
        let (sign, limit) = match self.limit {
            Limit::AtMost(most) => ('≤', most),
            Limit::AtLeast(least) => ('≥', least),
        };
        format!("{sign} {} {}", self.unit.scale(limit), self.unit.name())
    }
}

const fn at_most(most: f64, unit: Unit, measure: &'static str) -> Target {
    Target { measure, limit: Limit::AtMost(most), unit }
}

pub const PLAIN_SCAN: Target = at_most(2.0, Unit::Skims, "`scan` of the plain shape");
pub const HARD_SCAN: Target = at_most(8.0, Unit::Skims, "`scan` of the hard shape");
pub const POLICIES_SCAN: Target = at_most(5.0, Unit::PlainScans, "`scan` of the policies shape");
pub const SHAPE_SCAN: Target = at_most(3.0, Unit::PlainScans, "`scan` of each other shape");
pub const FIX: Target = at_most(15.0, Unit::PlainScans, "`fix`");
pub const TIME_GROWTH: Target = at_most(12.0, Unit::Times, "Time of `scan` at ten times the size");
pub const MEMORY_GROWTH: Target = at_most(12.0, Unit::Times, "Memory of `scan` at ten times the size");
pub const EXPORT_GROWTH: Target = at_most(12.0, Unit::Times, "Export at ten times the size");
pub const MEMORY_OF_PODS: Target = at_most(1024.0, Unit::Mebibytes, "Peak memory, plain and hard shapes");
pub const MEMORY_OF_SHAPE: Target = at_most(512.0, Unit::Mebibytes, "Peak memory of `scan` and `fix`, other shapes");
pub const ADMIT: Target =
    Target { measure: "Speed of `admit`, against `kyverno apply`", limit: Limit::AtLeast(20.0), unit: Unit::Times };
pub const YAML_SCAN: Target = at_most(20.0, Unit::Skims, "`scan` of YAML, against the skim of its JSON");
pub const IMPORT: Target = at_most(1.5, Unit::Skims, "`import`, beyond `scan`");
pub const AUDIT_LOG: Target = at_most(2.0, Unit::Skims, "An audit log, beyond `scan`, against its own skim");
pub const AUDIT_LOG_MEMORY: Target = at_most(256.0, Unit::Mebibytes, "An audit log: peak memory beyond `scan`");
pub const UPLOAD_MEMORY: Target = at_most(1024.0, Unit::Mebibytes, "Peak memory of an upload");
pub const FIRST_PAGE: Target = at_most(0.5, Unit::Seconds, "First page after a restart");
pub const FIRST_PATH: Target = at_most(1.0, Unit::Skims, "First path after a restart");
pub const PAGE_TIME: Target = at_most(0.1, Unit::Milliseconds, "95% of pages, searches and path queries");
pub const PAGE_SIZE: Target = at_most(500e3, Unit::Kilobytes, "The largest page");

/// In the order of the report.
pub const ALL: [Target; 20] = [
    PLAIN_SCAN,
    HARD_SCAN,
    POLICIES_SCAN,
    SHAPE_SCAN,
    FIX,
    TIME_GROWTH,
    MEMORY_GROWTH,
    EXPORT_GROWTH,
    MEMORY_OF_PODS,
    MEMORY_OF_SHAPE,
    ADMIT,
    YAML_SCAN,
    IMPORT,
    AUDIT_LOG,
    AUDIT_LOG_MEMORY,
    UPLOAD_MEMORY,
    FIRST_PAGE,
    FIRST_PATH,
    PAGE_TIME,
    PAGE_SIZE,
];
