// What a launch is told, and how it finds elements. The host's side is src/native/params.rs.

// Axes, the innermost first. Any past the first two are in the `dims` buffer, from `spilled` on.
typedef struct {
    Dim inner, next;
    u32 rank, spilled;
} Loop;

typedef struct {
    Offsets start;
    Loop kept, reduced;
    u64 outputs;
    // Positions in this piece; and in the whole reduction, which is every output's count unless masked.
    u64 positions;
    double count;
    // The logical index of this piece's first position.
    i64 first_index;
    // Whether the piece is the whole reduction, so that a pivot can come from its data.
    u64 whole;

    double ddof;
    // One over the divisor for the full count, and whether that is exact.
    double scale;
    u32 is_scale_exact, halves_a_pair;
    // The key of min or max before any element: it competes if 2, stands in for nothing if 1.
    i64 initial_key, initial_role;

    // A launch may be one of several, if the blocks are too many for one.
    u64 first_block;
    // A block has `items` sets of `lanes` threads; `item_blocks` blocks cover the outputs once.
    u32 lanes, items;
    u64 item_blocks;
    // A chunk is one tile for each lane. Each split of the reduction takes consecutive chunks.
    u64 chunks_per_run, chunks_per_split, chunks;
    // The slots of partials that a merge reads, and whether it then finishes or carries them on.
    u32 first_slot, end_slot;
    u64 finishes;
    // Where FOLD rows of narrow columns are taken as one: the columns in a row.
    u64 fold_width;
    u64 undecided_capacity;
} Job;

typedef char job_matches_the_host[sizeof(Job) == JOB_BYTES ? 1 : -1];

typedef struct {
    const GLOBAL u8* values;
    const GLOBAL u8* second;
    const GLOBAL u8* mask;
    const GLOBAL Dim* dims;
} Inputs;

#define INPUT_PARAMETERS \
    Job job, const GLOBAL u8* values, const GLOBAL u8* second, const GLOBAL u8* mask, const GLOBAL Dim* dims
#define GATHER_INPUTS {values, second, mask, dims}

// A 64-bit division costs a GPU several times a 32-bit one.
INLINE u64 divide(u64 a, u64 b) { return (a | b) >> 32 ? a / b : (u64)((u32)a / (u32)b); }
INLINE u64 lesser(u64 a, u64 b) { return a < b ? a : b; }

// Moves to the start of a run along the innermost axis.
INLINE Offsets locate_run(Offsets at, Loop loop, const GLOBAL Dim* dims, u64 run) {
    Dim dim = loop.next;
    for (u32 axis = 2; axis < loop.rank; axis++) {
        u64 outer = divide(run, dim.len);
        at = advance(at, dim.step, run - outer * dim.len);
        run = outer;
        dim = dims[loop.spilled + axis - 2];
    }
    return advance(at, dim.step, run);
}

INLINE Offsets locate(Offsets at, Loop loop, const GLOBAL Dim* dims, u64 index) {
    if (loop.rank == 1) return advance(at, loop.inner.step, index);
    u64 run = divide(index, loop.inner.len);
    return locate_run(advance(at, loop.inner.step, index - run * loop.inner.len), loop, dims, run);
}
