//! Atoms in slots, sixteen to a block, so that any vector of them is one aligned load.

use bytemuck::{Pod, Zeroable};

use crate::atom::{Atom, Tag};

pub const SLOTS: usize = 16;

/// `ROWS` values for each slot of a block.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Rows<T, const ROWS: usize>(pub [[T; SLOTS]; ROWS]);

impl<T: Pod, const ROWS: usize> Default for Rows<T, ROWS> {
    #[inline(always)]
    fn default() -> Self {
        Rows([[T::zeroed(); SLOTS]; ROWS])
    }
}

/// An x, y and z for each slot.
pub type Triples<T> = Rows<T, 3>;

/// The four values of a cluster of i atoms.
#[inline(always)]
pub fn four<T: Copy>(row: &[T; SLOTS], slot: usize) -> [T; 4] {
    row.as_chunks().0[slot % SLOTS / 4]
}

/// An empty slot is at rest beside an atom, and nothing kicks it.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub struct Block {
    pub place: [[f64; SLOTS]; 3],
    pub velocity: [[f64; SLOTS]; 3],
    /// Its type's.
    pub kick: [f64; SLOTS],
    pub image: [[i32; SLOTS]; 3],
    pub tag: [Tag; SLOTS],
}

impl Block {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> Atom {
        Atom {
            place: [0, 1, 2].map(|axis| self.place[axis][lane]),
            velocity: [0, 1, 2].map(|axis| self.velocity[axis][lane]),
            image: [0, 1, 2].map(|axis| self.image[axis][lane]),
            tag: self.tag[lane],
        }
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, atom: Atom, kick: f64) {
        for axis in 0..3 {
            self.place[axis][lane] = atom.place[axis];
            self.velocity[axis][lane] = atom.velocity[axis];
            self.image[axis][lane] = atom.image[axis];
        }
        (self.kick[lane], self.tag[lane]) = (kick, atom.tag);
    }

    pub fn holding(atoms: &[Atom], kick_of: impl Fn(Tag) -> f64) -> Block {
        let mut block = Block { tag: [Tag::EMPTY; SLOTS], ..Block::zeroed() };
        atoms.iter().enumerate().for_each(|(lane, atom)| block.set(lane, *atom, kick_of(atom.tag)));
        block
    }

    /// Each slot's type, which for an empty one is the first.
    #[inline(always)]
    pub fn kinds(&self) -> [usize; SLOTS] {
        self.tag.map(|tag| if tag == Tag::EMPTY { 0 } else { tag.kind() })
    }
}

pub fn atoms_in(blocks: &[Block]) -> impl Iterator<Item = Atom> {
    blocks
        .iter()
        .flat_map(|block| (0..SLOTS).map(|lane| block.get(lane)))
        .filter(|atom| atom.tag != Tag::EMPTY)
}
