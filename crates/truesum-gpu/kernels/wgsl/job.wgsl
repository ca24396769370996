// What a launch is told, and how it finds elements. The host's side is src/web/launch.rs.

// Byte offsets into the windows of the values, the second array, the mask and the output.
alias Offsets = vec4<i32>;

struct Dim {
    step: Offsets,
    // For argmin and argmax, what a step adds to the logical index.
    weight: U64,
    len: u32,
}

struct Job {
    start: Offsets,
    // The logical index of this piece's first position.
    first_index: U64,
    ddof: U64,
    initial: U64,
    has_initial: u32,
    // A launch may be one of several, if the workgroups are too many for one.
    first_workgroup: u32,

    outputs: u32,
    positions: u32,
    kept_rank: u32,
    rank: u32,

    // Neighbouring threads take `abreast` neighbouring outputs, and then the same outputs' next lane.
    abreast: u32,
    lanes: u32,
    // A workgroup joins this many lanes of an output into one slot, with its first `working` threads.
    joined: u32,
    working: u32,

    // How many partials of each output are in `earlier`, and how many this pass leaves.
    earlier_slots: u32,
    slots: u32,
    two: u32,

    // The kept axes, then the reduced ones; each the innermost first.
    dims: array<Dim, 64>,
}

@group(0) @binding(0) var<uniform> job: Job;
// Partials, by cell, then slot, then output.
@group(0) @binding(1) var<storage, read> earlier: array<u32>;
// Partials in that order, or the results. Small results share a word.
@group(0) @binding(2) var<storage, read_write> later: array<atomic<u32>>;
// How many outputs met each kind of fault.
@group(0) @binding(3) var<storage, read_write> faults: array<atomic<u32>>;

fn report(fault: u32) { atomicAdd(&faults[fault], 1u); }

// Moves along the axes from `first` to `end`, to the element with this index.
fn locate(start: Offsets, first: u32, end: u32, index: u32) -> Offsets {
    var at = start;
    var rest = index;
    for (var axis = first; axis + 1 < end; axis++) {
        let outer = rest / job.dims[axis].len;
        at += job.dims[axis].step * i32(rest - outer * job.dims[axis].len);
        rest = outer;
    }
    return at + job.dims[end - 1].step * i32(rest);
}

// With no loop in between, a thread's loads are all under way at once.
fn offsets_of(start: Offsets, position: u32) -> Offsets {
    let inner = job.dims[job.kept_rank];
    if REDUCED_RANK == 1 { return start + inner.step * i32(position); }
    if REDUCED_RANK == 2 {
        let run = position / inner.len;
        return start + inner.step * i32(position - run * inner.len) + job.dims[job.kept_rank + 1].step * i32(run);
    }
    return locate(start, job.kept_rank, job.rank, position);
}

fn logical_index(position: u32) -> U64 {
    var index = job.first_index;
    var rest = position;
    for (var axis = job.kept_rank; axis < job.rank; axis++) {
        index = plus(index, times(job.dims[axis].weight, U64(rest % job.dims[axis].len, 0)).xy);
        rest /= job.dims[axis].len;
    }
    return index;
}

// Where another partial of this thread's output is: in a neighbour's cells, or in `earlier`.
struct Peer {
    is_neighbour: bool,
    at: u32,
}

fn peer_cell(peer: Peer, index: u32) -> u32 {
    if peer.is_neighbour { return neighbour_cell(peer.at, index); }
    return earlier[index * job.earlier_slots * job.outputs + peer.at];
}
