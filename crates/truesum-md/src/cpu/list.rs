//! A thread's list of cluster pairs. Each pair of atoms is in one list, once for each image in reach.

use std::ops::Range;

/// A cluster of four i atoms, against the j clusters of one periodic image.
#[derive(Clone, Copy)]
pub struct Row {
    /// The first i atom's slot.
    pub slot: u32,
    /// The edges by which the j atoms are moved. Along x it is never -1.
    pub shift: [i8; 3],
    /// Where its entries end in [`List::whole`] and [`List::partial`].
    pub ends: [u32; 2],
}

#[derive(Default)]
pub struct List {
    pub rows: Vec<Row>,
    /// The first slots of j clusters whose pairs all count.
    pub whole: Vec<u32>,
    /// Those of the others, each with a bit for each pair that counts, i atom by i atom.
    pub partial: Vec<(u32, u64)>,
    /// The blocks that it touches. Those past the last are the first again, moved along x.
    pub window: Range<usize>,
}

impl List {
    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = (&Row, &[u32], &[(u32, u64)])> {
        let mut starts = [0; 2];
        self.rows.iter().map(move |row| {
            let ([whole, partial], ends) = (starts, row.ends.map(|end| end as usize));
            starts = ends;
            (row, &self.whole[whole..ends[0]], &self.partial[partial..ends[1]])
        })
    }
}
