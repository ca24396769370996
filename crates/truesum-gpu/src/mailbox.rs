//! How kernels tell the host of errors that only the data can show.
//!
//! A mailbox has a word for each kind of fault, which a kernel sets and only the host clears, so none is lost. A call that
//! waits has one to itself. Those that do not wait share their queue's, and CUDA graphs share the device's, since a graph
//! may be replayed on any stream.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::{cast_slice, cast_slice_mut};
use truesum_device::{Api, Buffer, Gpu, Queue};
use truesum_exact::{DType, Error, Op, Result, Rule, empty_group};
use truesum_plan::bad_key;

const HAS_COUNTS: usize = 0;
const FAULT_BAD_KEY: usize = 1;
const FAULT_EMPTY: usize = 2;
const FAULT_EMPTY_GROUP: usize = 3;
const FAULT_OVERFLOW: usize = 4;
const FAULT_ZERO_WEIGHTS: usize = 5;
const FAULT_NEAR_A_TIE: usize = 6;
const GROUP_DETAIL: usize = 7;
/// The row, the key's magnitude, whether it is negative, and the number of groups.
const KEY_DETAILS: usize = 8;
/// From here on, each block that recomputes outputs has a count of them.
const COUNTS: usize = 12;
const WORDS: usize = 1024;
pub const MOST_COUNTS: usize = WORDS - COUNTS;

pub const DEFINES: [(&str, i64); 10] = [
    ("HAS_COUNTS", HAS_COUNTS as i64),
    ("FAULT_BAD_KEY", FAULT_BAD_KEY as i64),
    ("FAULT_EMPTY", FAULT_EMPTY as i64),
    ("FAULT_EMPTY_GROUP", FAULT_EMPTY_GROUP as i64),
    ("FAULT_OVERFLOW", FAULT_OVERFLOW as i64),
    ("FAULT_ZERO_WEIGHTS", FAULT_ZERO_WEIGHTS as i64),
    ("FAULT_NEAR_A_TIE", FAULT_NEAR_A_TIE as i64),
    ("GROUP_DETAIL", GROUP_DETAIL as i64),
    ("KEY_DETAILS", KEY_DETAILS as i64),
    ("COUNTS", COUNTS as i64),
];

/// What a kernel writes for a fault: a one, the operation and the result's type, a byte each.
pub fn subject(rule: &Rule) -> u64 {
    let op = Op::ALL.iter().position(|op| op.definition() == rule.definition).unwrap_or_default();
    u64::from_le_bytes([1, op as u8, rule.output as u8, 0, 0, 0, 0, 0])
}

#[derive(Clone)]
pub struct Mailbox {
    pub buffer: Arc<Buffer>,
    /// The index of its first word.
    pub first: usize,
}

impl Mailbox {
    fn head(&self, queue: &Queue) -> Result<[u64; COUNTS]> {
        let mut head = [0; COUNTS];
        Ok(queue.peek(&self.buffer, 8 * self.first, cast_slice_mut(&mut head)).map(|()| head)?)
    }

    fn clear(&self, queue: &Queue, first: usize, len: usize) -> Result<()> {
        Ok(queue.poke(&self.buffer, 8 * (self.first + first), cast_slice(&vec![0u64; len]))?)
    }

    /// Takes out one fault, if there is any.
    fn take_fault(&self, queue: &Queue) -> Result<()> {
        let Some((fault, error)) = first_fault(&self.head(queue)?) else { return Ok(()) };
        self.clear(queue, fault, 1).and(Err(error))
    }

    /// Takes out everything: the first fault, or else the count of recomputed outputs.
    fn take_all(&self, queue: &Queue) -> Result<Result<usize>> {
        let (head, mut counts) = (self.head(queue)?, Vec::<u64>::new());
        if head[HAS_COUNTS] != 0 {
            counts.resize(MOST_COUNTS, 0);
            queue.peek(&self.buffer, 8 * (self.first + COUNTS), cast_slice_mut(&mut counts))?;
        }
        if head != [0; COUNTS] {
            self.clear(queue, 0, COUNTS + counts.len())?;
        }
        Ok(first_fault(&head).map_or(Ok(counts.iter().sum::<u64>() as usize), |(_, error)| Err(error)))
    }
}

fn first_fault(head: &[u64; COUNTS]) -> Option<(usize, Error)> {
    let fault = (FAULT_BAD_KEY..=FAULT_NEAR_A_TIE).find(|&fault| head[fault] != 0)?;
    let [_, op, dtype, ..] = head[fault].to_le_bytes().map(usize::from);
    let [.., row, magnitude, is_negative, size] = *head;
    let error = match fault {
        FAULT_BAD_KEY => bad_key(row as usize, (is_negative != 0, magnitude), size as usize),
        FAULT_EMPTY => Error::Empty(Op::ALL[op]),
        FAULT_EMPTY_GROUP => empty_group(Op::ALL[op].name(), head[GROUP_DETAIL] as usize),
        FAULT_OVERFLOW => Error::Overflow(DType::ALL[dtype]),
        FAULT_ZERO_WEIGHTS => Error::ZeroWeights,
        _ => Error::Unsupported("this product is too near a tie for a GPU; use cpu".into()),
    };
    Some((fault, error))
}

/// One device's mailboxes.
struct Mailboxes {
    gpu: Gpu,
    idle: Vec<Mailbox>,
    of_queues: HashMap<usize, Mailbox>,
    of_graphs: Option<Mailbox>,
}

impl Mailboxes {
    /// Allocating may wait for the device, and is not allowed during a capture, so CUDA's come many at a time. In OpenCL,
    /// two queues may not write one buffer.
    fn restock(&mut self) -> Result<()> {
        let count = if self.gpu.info().api == Api::Cuda { 64 } else { 1 };
        let buffer = Arc::new(self.gpu.allocate_signal(8 * WORDS * count)?);
        self.idle.extend((0..count).map(|at| Mailbox { buffer: buffer.clone(), first: at * WORDS }));
        Ok(())
    }

    fn take(&mut self) -> Result<Mailbox> {
        if self.idle.is_empty() {
            self.restock()?;
        }
        Ok(self.idle.pop().expect("it was restocked"))
    }

    fn pending_on(&self, queue: &Queue) -> [Option<Mailbox>; 2] {
        [self.of_queues.get(&queue.id()).cloned(), self.of_graphs.clone()]
    }
}

fn all() -> MutexGuard<'static, Vec<Mailboxes>> {
    static ALL: Mutex<Vec<Mailboxes>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_mailboxes<R>(gpu: &Gpu, visit: impl FnOnce(&mut Mailboxes) -> Result<R>) -> Result<R> {
    let mut all = all();
    if let Some(mailboxes) = all.iter_mut().find(|mailboxes| mailboxes.gpu == *gpu) {
        return visit(mailboxes);
    }
    let mut mailboxes =
        Mailboxes { gpu: gpu.clone(), idle: Vec::new(), of_queues: HashMap::new(), of_graphs: None };
    mailboxes.restock()?;
    if gpu.info().api == Api::Cuda {
        mailboxes.of_graphs = mailboxes.idle.pop();
    }
    visit(all.push_mut(mailboxes))
}

/// Allocates a device's first mailboxes, ahead of any launch.
pub fn open(gpu: &Gpu) -> Result<()> {
    with_mailboxes(gpu, |_| Ok(()))
}

/// The mailbox for a call that does not wait.
pub fn for_later(queue: &Queue) -> Result<Mailbox> {
    let is_capturing = queue.is_capturing()?;
    with_mailboxes(queue.gpu(), |mailboxes| {
        if let Some(mailbox) =
            if is_capturing { mailboxes.of_graphs.as_ref() } else { mailboxes.of_queues.get(&queue.id()) }
        {
            return Ok(mailbox.clone());
        }
        let mailbox = mailboxes.take()?;
        Ok(mailboxes.of_queues.entry(queue.id()).or_insert(mailbox).clone())
    })
}

/// Launches with a mailbox of its own, and waits. Returns how many outputs were recomputed, or else this call's error, or
/// else one of an earlier call that did not wait.
pub fn waiting(queue: &Queue, launch: impl FnOnce(&Mailbox) -> Result<()>) -> Result<usize> {
    let own = with_mailboxes(queue.gpu(), Mailboxes::take)?;
    // Even if a launch fails, the earlier ones must end before their buffers do.
    launch(&own).and(queue.finish().map_err(Error::from))?;
    let outcome = own.take_all(queue)?;
    let pending = with_mailboxes(queue.gpu(), |mailboxes| {
        mailboxes.idle.push(own);
        Ok(mailboxes.pending_on(queue))
    })?;
    let recomputed = outcome?;
    pending.iter().flatten().try_for_each(|mailbox| mailbox.take_fault(queue)).map(|()| recomputed)
}

/// Waits for a queue, and returns an error of its calls that did not wait, if they had any.
pub fn synchronize(queue: &Queue) -> Result<()> {
    queue.finish()?;
    let pending = all()
        .iter()
        .find(|mailboxes| mailboxes.gpu == *queue.gpu())
        .map(|mailboxes| mailboxes.pending_on(queue));
    pending.iter().flatten().flatten().try_for_each(|mailbox| mailbox.take_fault(queue))
}

/// The same for every queue of every device that has run a reduction.
pub fn synchronize_all() -> Result<()> {
    let gpus: Vec<_> = all().iter().map(|mailboxes| mailboxes.gpu.clone()).collect();
    gpus.iter().try_for_each(Gpu::finish_all)?;
    gpus.iter().try_for_each(|gpu| {
        let pending: Vec<_> = with_mailboxes(gpu, |mailboxes| {
            Ok(mailboxes.of_queues.values().chain(&mailboxes.of_graphs).cloned().collect())
        })?;
        pending.iter().try_for_each(|mailbox| mailbox.take_fault(&Queue::own(gpu)))
    })
}
