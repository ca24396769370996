//! Finds the deposits within each colony's reach, through a grid whose cells are hashed, so that neither far
//! outliers nor a long, thin world make it large or crowded.

use truesum::{Result, refuse};

use crate::Agents;

pub const MOST_LINKS: usize = 1 << 28;

/// Each colony's deposits, in order.
pub struct Links {
    /// Where each colony's start in `deposits`, and then where they all end.
    pub starts: Vec<u32>,
    pub deposits: Vec<u32>,
    /// How many colonies each deposit has.
    pub sharers: Vec<u32>,
}

/// A distance along an axis that no linked pair exceeds. The test's roundings let in a few parts in 2^24 more
/// than the radius, or anything whose square underflows, or everything if the radius's own overflows.
pub fn reach(radius: f32) -> f32 {
    if (radius * radius).is_finite() { (radius * 1.001).max(1e-22) } else { f32::MAX }
}

pub fn too_many_links<T>() -> Result<T> {
    refuse!(Invalid, "a world has more than 2^28 links; lower its radius or its agents")
}

/// Sorts one colony's deposits. `marks` has a clear bit for each deposit of the world, and if those are few words, it is
/// quicker to set the bits and read them back in order.
fn sort(deposits: &mut [u32], marks: &mut [u64]) {
    if marks.len() > deposits.len() {
        return deposits.sort_unstable();
    }
    deposits.iter().for_each(|&deposit| marks[deposit as usize / 64] |= 1 << (deposit % 64));
    let mut word = 0;
    for deposit in deposits {
        while marks[word] == 0 {
            word += 1;
        }
        *deposit = 64 * word as u32 + marks[word].trailing_zeros();
        marks[word] &= marks[word] - 1;
    }
}

impl Links {
    pub fn find(colonies: &Agents, deposits: &Agents, radius: f32) -> Result<Links> {
        match colonies.deepest.max(deposits.deepest) > 0.0 {
            true => Links::along::<3>(colonies, deposits, radius),
            false => Links::along::<2>(colonies, deposits, radius),
        }
    }

    fn along<const AXES: usize>(colonies: &Agents, deposits: &Agents, radius: f32) -> Result<Links> {
        // A cell's number never falls as a coordinate rises, so the cells from x - reach to x + reach hold
        // all that is linked, whatever their size.
        let reach = f64::from(reach(radius));
        let extent = colonies.extent.max(deposits.extent).max(colonies.deepest).max(deposits.deepest);
        let inverse = 1.0 / reach.max(f64::from(extent) / (1u64 << 40) as f64);
        let cell = |coordinate: f64| (coordinate * inverse).max(0.0) as i64;
        let buckets = deposits.len().next_power_of_two().max(8);
        // The cells of a row have consecutive buckets.
        let bucket = |column: i64, row: i64| {
            (column as usize + ((row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize)
                & (buckets - 1)
        };
        // The rows that a colony reaches, in any layers, have different numbers, even in their low 32 bits.
        let row_in = |row: i64, layer: i64| row + (layer << 16);
        let row_of = |[_, y, z]: [f32; 3]| row_in(cell(y.into()), if AXES == 3 { cell(z.into()) } else { 0 });

        let own = |place: [f32; 3]| bucket(cell(place[0].into()), row_of(place));
        let (mut firsts, mut sorted) =
            (vec![0u32; buckets + 1], vec![([0.0; AXES], 0u32, 0u32); deposits.len()]);
        (0..deposits.len()).for_each(|index| firsts[own(deposits.place(index))] += 1);
        (1..=buckets).for_each(|at| firsts[at] += firsts[at - 1]);
        for index in (0..deposits.len()).rev() {
            let place = deposits.place(index);
            let first = &mut firsts[own(place)];
            *first -= 1;
            sorted[*first as usize] =
                (std::array::from_fn(|axis| place[axis]), index as u32, row_of(place) as u32);
        }

        let mut links = Links {
            starts: Vec::with_capacity(colonies.len() + 1),
            deposits: Vec::with_capacity(4 * deposits.len()),
            sharers: vec![0; deposits.len()],
        };
        links.starts.push(0);
        let mut marks = vec![0; deposits.len().div_ceil(64)];
        for [x, y, z] in (0..colonies.len()).map(|index| colonies.place(index)) {
            let cells = |at: f32| [-reach, reach].map(|offset| cell(f64::from(at) + offset));
            let (start, [left, right], [near, far]) = (links.deposits.len(), cells(x), cells(y));
            let [top, bottom] = if AXES == 3 { cells(z) } else { [0; 2] };
            for row in (top..bottom + 1).flat_map(|layer| row_in(near, layer)..row_in(far, layer) + 1) {
                let first = bucket(left, row);
                let end = first + (right - left) as usize + 1;
                for buckets in [first..end.min(buckets), 0..end.saturating_sub(buckets)] {
                    let (candidates, mut len) = (
                        &sorted[firsts[buckets.start] as usize..firsts[buckets.end] as usize],
                        links.deposits.len(),
                    );
                    links.deposits.resize(len + candidates.len(), 0);
                    // Another row may share these buckets. Each candidate is written, and kept if it is
                    // linked.
                    for &(place, index, own_row) in candidates {
                        let (dx, dy) = (x - place[0], y - place[1]);
                        let square = place
                            .get(2)
                            .map_or(dx * dx + dy * dy, |at| dx * dx + dy * dy + (z - at) * (z - at));
                        links.deposits[len] = index;
                        len += usize::from((square <= radius * radius) & (own_row == row as u32));
                    }
                    links.deposits.truncate(len);
                }
            }
            if links.deposits.len() > MOST_LINKS {
                return too_many_links();
            }
            sort(&mut links.deposits[start..], &mut marks);
            links.starts.push(links.deposits.len() as u32);
        }
        links.deposits.iter().for_each(|&deposit| links.sharers[deposit as usize] += 1);
        Ok(links)
    }
}
