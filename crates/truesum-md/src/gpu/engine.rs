//! The atoms on a GPU as an [`Engine`].

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut};
use truesum::driver::Buffer;
use truesum::{Array, DType, Op, Reduction, Result, View};

use super::Resident;
use super::job::Job;
use crate::Precision;
use crate::adjust::{Steering, Stretch};
use crate::arithmetic::TERMS;
use crate::atom::{Atom, Tag};
use crate::engine::Engine;
use crate::fault::Fault;
use crate::model::Model;

fn download<T: Pod>(buffer: &Buffer) -> Result<Vec<T>> {
    let mut values = vec![T::zeroed(); buffer.len() / size_of::<T>()];
    buffer.read(0, cast_slice_mut(&mut values))?;
    Ok(values)
}

impl Resident {
    /// Rows with a number for each atom, which a kernel writes to its last buffer.
    fn rows(&self, shape: &[usize], entry: &'static str, buffers: &[&Buffer]) -> Result<Array> {
        let rows = Array::allocate(
            DType::F64,
            &[shape, &[self.job.atoms as usize]].concat(),
            &self.gpu.clone().into(),
        )?;
        self.launch(
            entry,
            &self.job,
            &[buffers, &[rows.as_buffer().expect("it was allocated on the GPU")]].concat(),
        )?;
        Ok(rows)
    }

    /// Such a kernel is given a change and then the count of atoms, in place of the job.
    fn adjust(&self, entry: &'static str, change: &[u8], buffers: &[&Buffer]) -> Result<()> {
        let job = [change, bytes_of(&u64::from(self.job.atoms))].concat();
        self.launch_on(self.job.atoms as usize, &self.variant.source(entry), &job, buffers)
    }
}

impl Engine for Resident {
    fn start(&mut self, step: u64) -> Result<Option<Fault>> {
        self.built_at = step;
        self.queue_sort()?;
        match self.run_phases(step, 0, 1..3, true)? {
            None => self.run(step, 0),
            fault => Ok(fault),
        }
    }

    fn run(&mut self, first: u64, steps: u32) -> Result<Option<Fault>> {
        self.run_phases(first, steps, 0..3 * steps + 1, false)
    }

    fn atoms(&self) -> Result<Vec<Atom>> {
        download(&self.atoms)
    }

    fn forces(&self) -> Result<Vec<(Tag, [i64; 3])>> {
        let rows: Vec<i64> = match self.model.precision {
            Precision::Double => download(&self.forces)?,
            Precision::Mixed => download::<i32>(&self.forces)?.into_iter().map(i64::from).collect(),
        };
        let force_on = |slot: usize| [0, 1, 2].map(|axis| rows[axis * self.job.atoms as usize + slot]);
        Ok(self.atoms()?.iter().enumerate().map(|(slot, atom)| (atom.tag, force_on(slot))).collect())
    }

    fn pair_sums(&self) -> Result<[f64; TERMS]> {
        let atoms = self.job.atoms as usize;
        let rows = self.gpu.allocate(8 * TERMS * atoms)?;
        let Resident { pairs, cubics: [_, cubics], embedding, densities, lengths, lists, .. } = self;
        self.launch(
            "measure",
            &self.job,
            &[pairs, cubics, embedding, &self.atoms, densities, lengths, lists, &rows],
        )?;
        let rows = View::from_buffer(&rows, DType::I64)?.reshape(&[TERMS, atoms])?;
        let twice = Reduction::new(Op::Sum).axes(&[1]).dtype(DType::F64).run(rows)?.to_vec::<f64>()?;
        Ok(std::array::from_fn(|term| twice[term] / 2.0))
    }

    fn virial(&self) -> Result<[f64; 3]> {
        let rows = self.rows(&[2, 2, 3], "find_levers", &[&self.atoms, &self.forces])?;
        let sums = Reduction::new(Op::Dot)
            .with(rows.view().slice(0, 0..1)?)
            .axes(&[0, 1, 3])
            .run(rows.view().slice(0, 1..2)?)?;
        sums.to_vec::<f64>().map(|sums| [sums[0], sums[1], sums[2]])
    }

    fn motion(&self) -> Result<Array> {
        self.rows(&[3, 3], "find_motion", &[&self.kinds, &self.atoms, &self.forces])
    }

    fn steer(&mut self, steering: &Steering) -> Result<()> {
        self.adjust("steer", bytes_of(steering), &[&self.forces, &self.atoms])
    }

    fn remodel(&mut self, model: &Model) -> Result<()> {
        if let Some(stretch) = Stretch::between(&self.model, model) {
            self.adjust("stretch_box", bytes_of(&stretch), &[&self.atoms, &self.anchors])?;
            self.leash = stretch.leash(self.leash, &self.model, model);
        }
        fn tables(Model { kinds, pairs, .. }: &Model) -> [&[u8]; 2] {
            [cast_slice(kinds), cast_slice(pairs)]
        }
        for (buffer, (old, new)) in [&mut self.kinds, &mut self.pairs]
            .into_iter()
            .zip(tables(&self.model).into_iter().zip(tables(model)))
        {
            if old != new {
                *buffer = self.gpu.upload(new)?;
            }
        }
        let room = self.job.room;
        (self.job, self.model) = (Job::new(model, self.job.atoms as usize), model.clone());
        self.job.room = room;
        Ok(())
    }

    fn builds(&self) -> u64 {
        self.builds
    }
}
