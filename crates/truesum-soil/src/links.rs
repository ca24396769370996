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

/// A distance along x or y that no linked pair exceeds. The test's roundings let in a few parts in 2^24 more
/// than the radius, or anything whose square underflows, or everything if the radius's own overflows.
pub fn reach(radius: f32) -> f32 {
    if (radius * radius).is_finite() { (radius * 1.001).max(1e-22) } else { f32::MAX }
}

pub fn too_many_links<T>() -> Result<T> {
    refuse!(Invalid, "a world has more than 2^28 links; lower its radius or its agents")
}

impl Links {
    pub fn find(colonies: &Agents, deposits: &Agents, radius: f32) -> Result<Links> {
        // A cell's number never falls as a coordinate rises, so the cells from x - reach to x + reach hold
        // all that is linked, whatever their size.
        let reach = f64::from(reach(radius));
        let inverse = 1.0 / reach.max(f64::from(colonies.extent.max(deposits.extent)) / (1u64 << 40) as f64);
        let cell = |coordinate: f64| (coordinate * inverse).max(0.0) as i64;
        let buckets = deposits.len().next_power_of_two().max(8);
        // The cells of a row have consecutive buckets.
        let bucket = |column: i64, row: i64| {
            (column as usize + ((row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize)
                & (buckets - 1)
        };

        let own = |&[x, y]: &[f32; 2]| bucket(cell(x.into()), cell(y.into()));
        let (mut firsts, mut sorted) =
            (vec![0u32; buckets + 1], vec![([0.0; 2], 0u32, 0u32); deposits.len()]);
        deposits.places.iter().for_each(|place| firsts[own(place)] += 1);
        (1..=buckets).for_each(|at| firsts[at] += firsts[at - 1]);
        for (index, place) in deposits.places.iter().enumerate().rev() {
            let first = &mut firsts[own(place)];
            *first -= 1;
            sorted[*first as usize] = (*place, index as u32, cell(place[1].into()) as u32);
        }

        let mut links = Links {
            starts: Vec::with_capacity(colonies.len() + 1),
            deposits: Vec::with_capacity(4 * deposits.len()),
            sharers: vec![0; deposits.len()],
        };
        links.starts.push(0);
        for &[x, y] in &colonies.places {
            let (start, [left, right]) =
                (links.deposits.len(), [-reach, reach].map(|offset| cell(f64::from(x) + offset)));
            for row in cell(f64::from(y) - reach)..=cell(f64::from(y) + reach) {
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
                        links.deposits[len] = index;
                        len += usize::from((dx * dx + dy * dy <= radius * radius) & (own_row == row as u32));
                    }
                    links.deposits.truncate(len);
                }
            }
            if links.deposits.len() > MOST_LINKS {
                return too_many_links();
            }
            links.deposits[start..].sort_unstable();
            links.starts.push(links.deposits.len() as u32);
        }
        links.deposits.iter().for_each(|&deposit| links.sharers[deposit as usize] += 1);
        Ok(links)
    }
}
