//! A model of binary boards, as the sites that a sweep visits.
//!
//! A spin is +1 for a cell that is off and -1 for one that is on. With s the other cell's spin, turning a
//! cell on changes a pair's term w (a - b)^2 by w s.

use bytemuck::{Pod, Zeroable};
use truesum::{Result, refuse};
use truesum_exact::try_filled;

use crate::Model;

/// A free cell, or when solving, all the cells that the mirrors make equal to it. The twin is in
/// `kernels/moves.h`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Site {
    /// Where its spin is, and those of its neighbours and images. For none, it is a spin that is always zero.
    pub cell: u32,
    pub neighbours: [u32; 4],
    pub images: [[u32; 3]; 2],
    /// Turning it on costs `bias + coupling * neighbours' spins + symmetry * images' spins`.
    pub bias: f32,
    pub coupling: f32,
    pub size: i32,
}

pub struct Graph {
    /// By colour. Sites of one colour share no term but the count. Each colour is filled up to a multiple of
    /// four with sites that are the zero spin.
    pub sites: Vec<Site>,
    pub colour_starts: Vec<u32>,
    /// The cell that holds each cell's spin.
    pub owners: Vec<u32>,
    /// The spins of held cells, zero for the rest, and then the zero spin.
    pub held: Vec<i8>,
    pub held_on: usize,
    /// Zero where the mirrors hold by construction.
    pub symmetry: f32,
    /// Whether a site has more than its first three images.
    pub has_many_images: bool,
    /// Why no board can be valid, if that shows here.
    pub unmet: Option<String>,
}

impl Graph {
    /// If `is_solving`, mirrors and a center of positive weight are built in.
    pub fn new(model: &Model, is_solving: bool) -> Result<Graph> {
        let (terms, cells, none) = (&model.terms, model.cells(), model.cells() as u32);
        let merges = is_solving && terms.symmetry_weight > 0.0;
        let members = |cell| if merges { model.orbit(cell) } else { vec![cell] };
        let (mut owners, mut held, mut unmet) = (try_filled(0, cells)?, try_filled(0, cells + 1)?, None);
        for cell in 0..cells {
            owners[cell] = members(cell)[0] as u32;
            match model.pin(cell) {
                Some(pin @ (0.0 | 1.0)) => held[owners[cell] as usize] = 1 - 2 * pin as i8,
                Some(pin) => refuse!(
                    Invalid,
                    "the pin at {} is {pin}; those of binary boards are 0 or 1",
                    model.place(cell)
                ),
                None => {}
            }
        }
        if is_solving && terms.center_weight > 0.0 {
            let (spin, wanted) =
                (&mut held[owners[model.center()] as usize], if terms.center_target < 0.5 { 1 } else { -1 });
            if terms.center_target.fract() != 0.0 {
                unmet = Some(format!("a binary board's center cannot be {}", terms.center_target));
            } else if *spin == -wanted {
                unmet = Some(format!("the pins keep the center from being {}", terms.center_target));
            }
            *spin = if *spin == 0 { wanted } else { *spin };
        }

        let (mut colours, mut by_colour) = (try_filled(u8::MAX, cells + 1)?, Vec::<Vec<Site>>::new());
        for cell in (0..cells).filter(|&cell| owners[cell] as usize == cell && held[cell] == 0) {
            let other = |at: usize| if owners[at] as usize == cell { none } else { owners[at] };
            let members = members(cell);
            let mut images = model.images(cell).map(other);
            let site = Site {
                cell: cell as u32,
                neighbours: if terms.coupling == 0.0 { [none; 4] } else { model.neighbours(cell).map(other) },
                images: [(); 2].map(|()| [(); 3].map(|()| images.next().unwrap_or(none))),
                bias: model.bias(&members),
                coupling: (terms.coupling * members.len() as f64) as f32,
                size: members.len() as i32,
            };
            let taken: u32 = site
                .neighbours
                .iter()
                .chain(site.images.as_flattened())
                .filter_map(|&at| 1u32.checked_shl(colours[at as usize].into()))
                .fold(0, |all, bit| all | bit);
            colours[cell] = taken.trailing_ones() as u8;
            by_colour.resize(by_colour.len().max(usize::from(colours[cell]) + 1), Vec::new());
            by_colour[usize::from(colours[cell])].push(site);
        }

        let (mut sites, mut colour_starts) = (Vec::new(), vec![0]);
        for colour in by_colour {
            sites.extend(colour);
            sites.resize(
                sites.len().next_multiple_of(4),
                Site { cell: none, neighbours: [none; 4], images: [[none; 3]; 2], ..Site::zeroed() },
            );
            colour_starts.push(sites.len() as u32);
        }
        let held_on = owners.iter().filter(|&&owner| held[owner as usize] < 0).count();
        let symmetry = if merges || model.mirrors().is_empty() { 0.0 } else { terms.symmetry_weight as f32 };
        let has_many_images = model.images(0).count() > 3;
        Ok(Graph { sites, colour_starts, owners, held, held_on, symmetry, has_many_images, unmet })
    }

    /// What turning a site on costs in each lane, but for the count.
    #[inline(always)]
    pub fn cost<const LANES: usize>(&self, site: &Site, spins: &[[i8; LANES]]) -> [f32; LANES] {
        #[inline(always)]
        fn sum<const LANES: usize, const N: usize>(cells: [u32; N], spins: &[[i8; LANES]]) -> [f32; LANES] {
            let mut total = [0i8; LANES];
            for cell in cells {
                let spins = spins[cell as usize];
                total = std::array::from_fn(|lane| total[lane].wrapping_add(spins[lane]));
            }
            total.map(f32::from)
        }
        let mut cost = [site.bias; LANES];
        if self.symmetry != 0.0 {
            let mut images = sum(site.images[0], spins);
            if self.has_many_images {
                let more = sum(site.images[1], spins);
                images = std::array::from_fn(|lane| images[lane] + more[lane]);
            }
            cost = std::array::from_fn(|lane| cost[lane] + self.symmetry * images[lane]);
        }
        let neighbours = sum(site.neighbours, spins);
        std::array::from_fn(|lane| cost[lane] + site.coupling * neighbours[lane])
    }
}
