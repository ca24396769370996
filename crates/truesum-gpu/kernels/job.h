// What an estimate is told. The host's side is src/native/params.rs.

typedef struct {
    Header header;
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
    // A block has `items` sets of `lanes` threads; `item_blocks` blocks cover the outputs once. Where they are few, each
    // block covers them `repeats` times.
    u32 lanes, items;
    u64 item_blocks, repeats;
    // A chunk is one tile for each lane. Each split of the reduction takes consecutive chunks. A run has elements
    // enough to fill `full_chunks`.
    u64 chunks_per_run, chunks_per_split, chunks, full_chunks;
    // The bytes from the first element to the end of the last.
    i64 extent;
    // The slots of partials that a merge reads, and whether it then finishes or carries them on.
    u32 first_slot, end_slot;
    u64 finishes;
    // Where FOLD rows of narrow columns are taken as one: the columns in a row.
    u64 fold_width;
    // Where in scratch memory the partials are, and the marks and the tallies of exact/settle.cl.
    u64 partials, marks, tallies;
#if SETTLES
    ExactJob exact;
#endif
} Job;

typedef char job_matches_the_host[sizeof(Job) == JOB_BYTES ? 1 : -1];

typedef struct {
    const GLOBAL u8* values;
    const GLOBAL u8* second;
    const GLOBAL u8* mask;
} Inputs;
