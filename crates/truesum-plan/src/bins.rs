//! A histogram's edges, as keys of the elements' own kind, so that every comparison is exact.

use truesum_exact::{DType, Number};

/// Bin `b` has the keys from `least[b]` to just before `least[b + 1]`, and none above `greatest`.
#[derive(Debug, Clone)]
pub struct Bins {
    /// It leaves out any last bins that lie above every key.
    pub least: Vec<i64>,
    pub greatest: i64,
    /// The nearest f64 to each edge.
    pub edges: Vec<f64>,
}

impl Bins {
    /// An integer in the order of the numbers, for an element in its [lane](DType::lane). NaNs lie beyond the infinities.
    #[inline(always)]
    pub fn key(lane: DType, bits: u64) -> i64 {
        let bits = bits as i64;
        match lane {
            DType::F64 => bits ^ (bits >> 63 & i64::MAX),
            DType::U64 => bits ^ i64::MIN,
            _ => bits,
        }
    }

    /// There are two edges or more. They ascend, and none is NaN. The last bin includes its upper edge.
    pub fn new(edges: &[Number], input: DType) -> Bins {
        let (last, lower) = edges.split_last().expect("there are edges");
        let greatest = keys_around(*last, input.lane())[1];
        let least = lower.iter().map(|&edge| keys_around(edge, input.lane())[0].max(i64::MIN.into()));
        Bins {
            least: least
                .take_while(|&key| key <= greatest.min(i64::MAX.into()))
                .map(|key| key as i64)
                .collect(),
            greatest: greatest.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
            edges: edges.iter().map(|edge| edge.to_f64()).collect(),
        }
    }

    pub fn count(&self) -> usize {
        self.edges.len() - 1
    }
}

/// The least key that is not below an edge, and the greatest that is not above it. They may be out of any element's range.
fn keys_around(edge: Number, lane: DType) -> [i128; 2] {
    let as_integer = |dtype| {
        edge.cast(dtype).map(|bits| if dtype == DType::I64 { (bits as i64).into() } else { bits.into() })
    };
    // An edge that is not such an integer is an f64.
    let (whole, nearest): (Option<i128>, _) =
        (as_integer(DType::I64).or_else(|| as_integer(DType::U64)), edge.to_f64());
    if lane != DType::F64 {
        let shift = if lane == DType::U64 { i64::MIN.into() } else { 0 };
        return [nearest.ceil(), nearest.floor()]
            .map(|rounded| whole.unwrap_or(rounded as i128).saturating_add(shift));
    }
    let key = |x: f64| i128::from(Bins::key(lane, x.to_bits()));
    match whole {
        Some(0) => [key(-0.0), key(0.0)],
        Some(whole) => [
            key(nearest) + i128::from((nearest as i128) < whole),
            key(nearest) - i128::from(nearest as i128 > whole),
        ],
        None => [key(nearest); 2],
    }
}
