//! `truesum.aggregate`, from Arrow's C stream interface to its C data interface.

mod abi;
mod export;
mod field;
mod import;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use abi::{ArrowArray, ArrowArrayStream, ArrowSchema};
use field::Field;
use pyo3::exceptions::{PyKeyError, PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use truesum::{Cpu, Error, Result, Statistic, refuse};
use truesum_frames::*;
use truesum_simd::{Threads, check_interrupt};

use crate::errors::translate;
use crate::signals;

/// The caller's thread takes batches from the stream until each thread has about so many rows to add.
const WAVE_ROWS: usize = 1 << 18;
/// A row costs about as much as so many elements of a plain sum.
const ROW_COST: usize = 8;

/// A column that is read.
struct Source {
    name: String,
    place: usize,
    field: Field,
}

fn in_column(name: &str) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Type(problem) => Error::Type(format!("column {name:?}: {problem}")),
        Error::Invalid(problem) => Error::Invalid(format!("column {name:?}: {problem}")),
        other => other,
    }
}

impl Source {
    fn find(schema: &ArrowSchema, name: &str) -> PyResult<Source> {
        let mut named = schema.children().enumerate().filter(|(_, child)| child.name() == name);
        match (named.next(), named.next()) {
            (Some((place, child)), None) => Ok(Source {
                name: name.into(),
                place,
                field: Field::of(child).map_err(in_column(name)).map_err(translate)?,
            }),
            (Some(_), Some(_)) => {
                Err(PyValueError::new_err(format!("the frame has more than one column {name:?}")))
            }
            (None, _) => {
                let names = format!("{:?}", Vec::from_iter(schema.children().map(ArrowSchema::name)));
                Err(PyKeyError::new_err(format!("the frame has no column {name:?}; it has {names:.300}")))
            }
        }
    }

    fn cells<'a>(&self, batch: &'a ArrowArray, rows: std::ops::Range<usize>) -> Result<Cells<'a>> {
        let Some(array) = batch.children().nth(self.place) else {
            refuse!(Invalid, "a batch does not match its schema")
        };
        import::cells_of(array, &self.field, rows).map_err(in_column(&self.name))
    }
}

#[derive(Default)]
struct Job {
    keys: Vec<Source>,
    columns: Vec<Source>,
    measures: Vec<Measure>,
    /// Those of the keys, and then of the measures.
    fields: Vec<Field>,
}

/// An operation's name, its column and that of its weights.
type Asked = (String, String, Option<String>);

impl Job {
    fn add_key(&mut self, key: Source) -> Result<()> {
        if key.field.kind == Kind::Nested {
            refuse!(Type, "column {:?}: it holds lists or records, which cannot be keys", key.name);
        }
        self.fields.push(key.field.clone());
        self.keys.push(key);
        Ok(())
    }

    fn place_of(&mut self, schema: &ArrowSchema, name: &str, operation: Operation) -> PyResult<usize> {
        let at = self.columns.iter().position(|column| column.name == name).unwrap_or(self.columns.len());
        self.columns.extend((at == self.columns.len()).then(|| Source::find(schema, name)).transpose()?);
        match self.columns[at].field.extension_name().filter(|_| operation != Operation::COUNT) {
            Some(own) => Err(PyTypeError::new_err(format!(
                "column {name:?}: it holds {own}, and {operation} is not for those"
            ))),
            None => Ok(at),
        }
    }

    fn add_measure(&mut self, schema: &ArrowSchema, (operation, name, weights): &Asked) -> PyResult<()> {
        let operation: Operation = operation.parse().map_err(translate)?;
        if weights.is_some() && !operation.takes_weights() {
            return Err(PyValueError::new_err(format!(
                "{operation} takes one column; only average and dot take two"
            )));
        } else if weights.is_none() && operation == Operation::Statistic(Statistic::Dot) {
            return Err(PyValueError::new_err("dot needs a second column"));
        }
        let (column, named) = (self.place_of(schema, name, operation)?, weights.as_ref());
        let weights = named.map(|name| self.place_of(schema, name, operation)).transpose()?;
        let (measure, kind_at) =
            (Measure { operation, column, weights }, |at: usize| self.columns[at].field.kind);
        // Each column is first tried with itself, so that the one at fault is named.
        let of_own = |at: usize| {
            measure
                .kind(kind_at(at), weights.map(|_| kind_at(at)), None)
                .map_err(in_column(&self.columns[at].name))
        };
        let kind = [column].into_iter().chain(weights).try_for_each(|at| of_own(at).map(drop));
        let kind = kind.and_then(|()| measure.kind(kind_at(column), weights.map(kind_at), None));
        self.fields
            .push(kind.and_then(|kind| self.columns[column].field.of_results(kind)).map_err(translate)?);
        self.measures.push(measure);
        Ok(())
    }

    /// Only the caller's thread touches the stream, whose producer may be Python's own code.
    fn read(&self, stream: &mut ArrowArrayStream, summary: &Arc<Summary>) -> Result<()> {
        let (cpu, mut workers, mut is_ended) = (Cpu::new(), Vec::new(), false);
        while !is_ended {
            let (mut batches, mut pieces, mut rows) = (Vec::new(), Vec::new(), 0);
            while !is_ended && rows < WAVE_ROWS * cpu.threads_in_use()? {
                check_interrupt()?;
                let batch = stream.next()?;
                is_ended = batch.is_none();
                let own = batch.as_ref().map(import::rows_of).transpose()?.unwrap_or_default();
                pieces.extend(
                    own.clone()
                        .step_by(BATCH_ROWS)
                        .map(|row| (batches.len(), row..own.end.min(row + BATCH_ROWS))),
                );
                // However short a batch is, it takes some memory and time.
                rows += own.len().max(64);
                batches.extend(batch);
            }
            let (threads, next) = (Threads::for_work(&cpu, ROW_COST * rows)?, AtomicUsize::new(0));
            workers.resize_with(workers.len().max(threads.count()), || Worker::new(summary));
            let work = |worker: &mut Worker| {
                let mut own = std::iter::from_fn(|| pieces.get(next.fetch_add(1, Relaxed)));
                let done = own.try_for_each(|(batch, rows)| {
                    threads.check_interrupt()?;
                    let cells = |source: &Source| source.cells(&batches[*batch], rows.clone());
                    let keys = self.keys.iter().map(cells).collect::<Result<_>>()?;
                    let columns =
                        self.columns.iter().map(|column| Ok(vec![cells(column)?])).collect::<Result<_>>()?;
                    worker.add(&Batch { rows: rows.len(), keys, columns })
                });
                done.inspect_err(|_| next.store(pieces.len(), Relaxed))
            };
            threads.map(&mut workers, work).into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }
}

type Capsules<'py> = (Bound<'py, PyCapsule>, Bound<'py, PyCapsule>);

/// Takes the capsule of a stream, and gives those of a schema and of a batch, whose columns have these `names`.
#[pyfunction]
pub fn aggregate<'py>(
    stream: &Bound<'py, PyCapsule>,
    keys: Vec<String>,
    measures: Vec<Asked>,
    names: Vec<String>,
    skip_nan: bool,
    ddof: Option<u64>,
) -> PyResult<Capsules<'py>> {
    let (py, pointer) = (stream.py(), stream.pointer_checked(Some(c"arrow_array_stream"))?);
    // SAFETY: a capsule of that name holds a stream, which its consumer may take if it leaves a released one.
    let mut stream = unsafe { pointer.cast::<ArrowArrayStream>().replace(ArrowArrayStream::default()) };
    let (schema, mut job) = (py.detach(|| stream.schema()).map_err(translate)?, Job::default());
    if schema.format() != "+s" {
        return Err(PyTypeError::new_err("aggregate takes a frame or a table, and this is a single column"));
    }
    keys.iter().try_for_each(|name| job.add_key(Source::find(&schema, name)?).map_err(translate))?;
    measures.iter().try_for_each(|asked| job.add_measure(&schema, asked))?;
    if ddof.is_some_and(|ddof| ddof != 0)
        && !job.measures.iter().any(|measure| measure.operation.takes_ddof())
    {
        return Err(PyValueError::new_err("ddof is for var, std and sem, and none is asked for"));
    }
    let exported = signals::watched(py, || {
        let summary = Summary::new(Question { keys: keys.len(), measures: job.measures.clone(), skip_nan })?;
        job.read(&mut stream, &summary)?;
        drop(stream);
        let kinds = job.fields.iter().map(|field| field.kind).collect();
        let table = match summary.finish(Finishing { kinds, ddof, order: Order::ByValue }) {
            Ok(table) => table,
            Err(Failure::TooLarge { measure }) => return Ok(Err(measure)),
            Err(Failure::Other(error)) => return Err(error),
        };
        let threads = Threads::for_work(&Cpu::new(), ROW_COST * table.rows())?;
        let each = names.iter().zip(&job.fields).enumerate();
        let columns = threads.map(each, |(at, (name, field))| export::column(&table, at, name, field));
        export::batch(table.rows(), columns.into_iter().collect::<Result<_>>()?).map(Ok)
    })?;
    let (schema, batch) = exported.map_err(|at| {
        let ((operation, name, _), kind) = (&measures[at], job.fields[keys.len() + at].kind);
        PyOverflowError::new_err(format!(
            "column {name:?}: its {operation} does not fit in {kind}; cast it to a wider type"
        ))
    })?;
    Ok((
        PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
        PyCapsule::new_with_value(py, batch, c"arrow_array")?,
    ))
}
