//! Groups grow with the input, so memory for them is asked for and may be refused.

use truesum::{Error, Result};

/// What must be left after the groups have grown: enough for the small things that abort when they fail.
const SPARE_BYTES: usize = 8 << 20;

pub fn no_room() -> Error {
    Error::Resources("there is not enough memory for so many groups".into())
}

/// Refuses unless so many bytes more could be had for so many groups.
pub fn check_room(groups: usize, bytes: usize) -> Result<()> {
    let mut room = Vec::<u8>::new();
    let outcome = room.try_reserve_exact(bytes + SPARE_BYTES.min(groups << 10));
    std::hint::black_box(room);
    outcome.map_err(|_| no_room())
}

/// Makes room for so many more elements.
#[inline]
pub fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    #[cold]
    fn grow<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
        vector.try_reserve(more).map_err(|_| no_room())?;
        if vector.capacity() * size_of::<T>() < 64 << 10 { Ok(()) } else { check_room(usize::MAX >> 10, 0) }
    }
    if vector.capacity() - vector.len() < more { grow(vector, more) } else { Ok(()) }
}

pub fn collected<T>(elements: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, elements.len())?;
    vector.extend(elements);
    Ok(vector)
}

/// The bytes that the system and this process's control group could still give, where Linux says. Past that, an allocation
/// succeeds, and the process is then killed.
fn free_bytes() -> Option<u64> {
    let number = |path: &str, label: &str| -> Option<u64> {
        let text = std::fs::read_to_string(path).ok()?;
        text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
    };
    let swap = number("/proc/meminfo", "SwapFree:").unwrap_or(0);
    let system = number("/proc/meminfo", "MemAvailable:").map(|kib| (kib + swap) << 10);
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = format!(
        "/sys/fs/cgroup{}",
        groups.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or_default()
    );
    let left_in = |group: &std::path::Path| {
        let [most, used] = [("max", ""), ("stat", "anon ")]
            .map(|(file, label)| number(&format!("{}/memory.{file}", group.display()), label));
        Some(most?.saturating_sub(used?))
    };
    std::path::Path::new(&own).ancestors().filter_map(left_in).chain(system).min()
}

/// A kept value takes eight bytes, and half as much again while its list grows or is joined to another thread's.
const KEPT_BYTES: u64 = 12;

/// The error for values that could not all be kept, of which there are at least so many.
pub fn too_many_to_keep(values: u64, are_all: bool) -> Error {
    let (mib, more) = ((KEPT_BYTES * values).div_ceil(1 << 20), if are_all { "" } else { "more than " });
    Error::Resources(format!(
        "a median or a quantile keeps every value, and so needs {more}{mib} MiB of memory for {more}{values} values, \
         which is more than is free; take fewer columns or rows at a time"
    ))
}

/// Whether so many more values could be kept, beside those that are.
pub fn can_keep(kept: u64, more: u64) -> bool {
    let bytes = KEPT_BYTES.saturating_mul(more).saturating_add((KEPT_BYTES - 8) * kept);
    bytes < 1 << 20
        || (free_bytes().is_none_or(|free| bytes < free)
            && check_room(0, bytes.min(1 << 60) as usize).is_ok())
}
