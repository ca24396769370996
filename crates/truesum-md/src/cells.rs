//! Finds the pairs within any distance, for analysis and for naming the atoms of a fault. Only cells that hold
//! an atom take memory.

use crate::atom::Atom;
use crate::model::Model;

type Cell = [u32; 3];

pub struct Cells<'a> {
    counts: Cell,
    sorted: Vec<(Cell, &'a Atom)>,
}

impl<'a> Cells<'a> {
    /// Cells of at least `edge` grid units, for atoms that are in the box.
    pub fn new(atoms: &'a [Atom], model: &Model, edge: f64) -> Cells<'a> {
        // The margin covers the rounding of an atom's cell.
        let counts = model.edges.map(|whole| ((whole / (edge * 1.0001)) as u32).clamp(1, 1 << 24));
        let cell_of = |atom: &Atom| {
            [0, 1, 2].map(|axis| {
                ((atom.place[axis] / model.edges[axis] * f64::from(counts[axis])) as u32)
                    .min(counts[axis] - 1)
            })
        };
        let mut sorted: Vec<_> = atoms.iter().map(|atom| (cell_of(atom), atom)).collect();
        sorted.sort_by_key(|(cell, _)| *cell);
        Cells { counts, sorted }
    }

    /// Each atom with the next one, where so many in a row share a cell.
    pub fn cellmates(&self, count: usize) -> impl Iterator<Item = [&'a Atom; 2]> {
        self.sorted
            .windows(count)
            .filter(move |some| some[0].0 == some[count - 1].0)
            .map(|some| [some[0].1, some[1].1])
    }

    /// Visits every pair in the same cell or in two that touch, once over all the parts.
    #[inline(always)]
    pub fn visit(&self, part: usize, parts: usize, mut visit: impl FnMut(&'a Atom, &'a Atom)) {
        let share = self.sorted.len().div_ceil(parts);
        let mut first = (part * share).min(self.sorted.len());
        for own in self.sorted[first..(first + share).min(self.sorted.len())].chunk_by(|a, b| a.0 == b.0) {
            for cell in self.around(own[0].0).filter(|cell| *cell >= own[0].0) {
                let start = self.sorted.partition_point(|(other, _)| *other < cell);
                let end = start + self.sorted[start..].iter().take_while(|(other, _)| *other == cell).count();
                for (at, (_, atom)) in (first..).zip(own) {
                    self.sorted[start.max(at + 1).min(end)..end]
                        .iter()
                        .for_each(|(_, other)| visit(atom, other));
                }
            }
            first += own.len();
        }
    }

    /// A cell and those that touch it, each once.
    fn around(&self, cell: Cell) -> impl Iterator<Item = Cell> {
        let along = move |axis: usize| {
            let count = self.counts[axis];
            [0, 1, count - 1].into_iter().take(count as usize).map(move |step| (cell[axis] + step) % count)
        };
        along(0).flat_map(move |x| along(1).flat_map(move |y| along(2).map(move |z| [x, y, z])))
    }
}
