//! The terms of the energy.

use std::fmt;
use std::str::FromStr;

use truesum::{Error, Result};

/// A symmetry that boards are drawn toward.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mirror {
    /// Each row reads the same backwards.
    LeftRight,
    /// Each column does.
    TopBottom,
    /// Rows equal columns. Only for square boards.
    Transpose,
    /// The board is the same upside down.
    HalfTurn,
    /// It is the same when turned by a right angle. Only for square boards.
    QuarterTurn,
}

/// The weights and targets of the energy's terms. Weights may be negative.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Terms {
    /// None by default.
    pub mirrors: Vec<Mirror>,
    /// Times the squared difference of each pair of mirror cells. 1 by default.
    pub symmetry_weight: f64,
    /// What the sum of the cells is drawn toward.
    pub count_target: f64,
    /// Times the square of the sum's distance from that.
    pub count_weight: f64,
    /// What the cell at (rows / 2, columns / 2) is drawn toward. 1 by default.
    pub center_target: f64,
    /// Times the square of that cell's distance from it.
    pub center_weight: f64,
    /// Times x (1 - x) for each cell.
    pub binarize_weight: f64,
    /// Times the squared difference of each pair of edge neighbours.
    pub coupling: f64,
    /// Whether the edges wrap.
    pub periodic: bool,
}

impl Default for Terms {
    fn default() -> Terms {
        Terms {
            mirrors: Vec::new(),
            symmetry_weight: 1.0,
            count_target: 0.0,
            count_weight: 0.0,
            center_target: 1.0,
            center_weight: 0.0,
            binarize_weight: 0.0,
            coupling: 0.0,
            periodic: false,
        }
    }
}

impl Terms {
    /// Sets whichever of the count's target and weight is given. A target alone brings a weight of 0.2.
    #[doc(hidden)]
    pub fn set_count(&mut self, target: Option<f64>, weight: Option<f64>) {
        self.count_target = target.unwrap_or(self.count_target);
        self.count_weight = weight.or(target.and(Some(0.2))).unwrap_or(self.count_weight);
    }

    /// Likewise for the center, whose target brings a weight of 1.
    #[doc(hidden)]
    pub fn set_center(&mut self, target: Option<f64>, weight: Option<f64>) {
        self.center_target = target.unwrap_or(self.center_target);
        self.center_weight = weight.or(target.and(Some(1.0))).unwrap_or(self.center_weight);
    }
}

impl Mirror {
    pub(crate) const ALL: [Mirror; 5] =
        [Mirror::LeftRight, Mirror::TopBottom, Mirror::Transpose, Mirror::HalfTurn, Mirror::QuarterTurn];

    pub(crate) fn swaps_axes(self) -> bool {
        matches!(self, Mirror::Transpose | Mirror::QuarterTurn)
    }
}

impl fmt::Display for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["left_right", "top_bottom", "transpose", "half_turn", "quarter_turn"][*self as usize])
    }
}

impl FromStr for Mirror {
    type Err = Error;

    /// Takes the name in any letter case, with `_`, `-` or a space between words.
    fn from_str(text: &str) -> Result<Mirror> {
        let name = text.trim().to_ascii_lowercase().replace(['-', ' '], "_");
        let unknown = || {
            Error::Invalid(format!(
                "unknown mirror {text:?}; the mirrors are left_right, top_bottom, transpose, half_turn and quarter_turn"
            ))
        };
        Mirror::ALL.into_iter().find(|mirror| mirror.to_string() == name).ok_or_else(unknown)
    }
}
