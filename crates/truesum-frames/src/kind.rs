//! What a column's stored values mean.

use std::fmt;

use truesum::DType;

/// Times count in so many decimal `places` of a second, and dates in days, from 1970 or from midnight.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Every cell is null.
    Null,
    /// Of a real type, or bool.
    Number(DType),
    /// At most so many `digits`, of which `scale` are after the point.
    Decimal {
        digits: u8,
        scale: u8,
    },
    Date,
    Time {
        places: u32,
    },
    Instant {
        places: u32,
        is_zoned: bool,
    },
    Duration {
        places: u32,
    },
    Text,
    Uuid,
    Binary,
    /// Lists or records.
    Nested,
}

impl Kind {
    pub fn is_temporal(self) -> bool {
        matches!(self, Kind::Date | Kind::Time { .. } | Kind::Instant { .. } | Kind::Duration { .. })
    }

    pub fn is_float(self) -> bool {
        matches!(self, Kind::Number(dtype) if dtype.is_float())
    }

    pub fn is_bytes(self) -> bool {
        matches!(self, Kind::Text | Kind::Uuid | Kind::Binary)
    }

    /// The places after the point of what is stored as a whole number.
    pub fn scale(self) -> u8 {
        if let Kind::Decimal { scale, .. } = self { scale } else { 0 }
    }

    /// What a time counts.
    pub fn unit(self) -> Option<&'static str> {
        let (Kind::Time { places } | Kind::Instant { places, .. } | Kind::Duration { places }) = self else {
            return None;
        };
        Some(["seconds", "milliseconds", "microseconds", "nanoseconds"][places as usize / 3])
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = self.unit().unwrap_or_default();
        match self {
            Kind::Null => write!(f, "nulls"),
            Kind::Number(dtype) => write!(f, "{dtype}"),
            Kind::Decimal { digits, scale } => write!(f, "decimal({digits}, {scale})"),
            Kind::Date => write!(f, "dates"),
            Kind::Time { .. } => write!(f, "times of day in {unit}"),
            Kind::Instant { is_zoned: false, .. } => write!(f, "timestamps in {unit}"),
            Kind::Instant { .. } => write!(f, "timestamps in {unit}, with a zone"),
            Kind::Duration { .. } => write!(f, "durations in {unit}"),
            Kind::Text => write!(f, "text"),
            Kind::Uuid => write!(f, "UUIDs"),
            Kind::Binary => write!(f, "bytes"),
            Kind::Nested => write!(f, "lists or records"),
        }
    }
}
