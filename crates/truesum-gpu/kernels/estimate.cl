// The pass over the data, for every layout.
//
// A set of `lanes` threads shares OUTS outputs. With ROWS the lanes are adjacent threads, and otherwise
// the sets are. With SPLIT, several blocks share the outputs and leave partials for merge.cl. With REPEATED, so do several
// sets of one block. With SKEWED, runs start anywhere, and their loads start at the 16-byte boundary before.

INLINE void add_tiles(const Job* job, Tile* tiles, i64 index, const double* origins, Partial* totals) {
    UNROLL for (int j = 0; j < OUTS; j++) {
        tiles[j].index = index;
        tiles[j].element_step = job->reduced.inner.step.out;
        tiles[j].load_step = job->reduced.inner.step.out * position_in_tile(job, RUN_WIDTH);
#ifdef ADDS_IN_PLACE
        add_tile(&totals[j].state, &tiles[j]);
#else
        State more = tile_state(&tiles[j], origins[j]);
        totals[j].state = ONE_TILE ? more : merge(totals[j].state, more);
#endif
#if MASKED
        totals[j].count = (ONE_TILE ? 0.0 : totals[j].count) + (double)count_ones(tiles[j].kept);
#endif
    }
}

// Adds chunks `first` to `end` of the run that starts at `run` from each output's first element.
INLINE void add_chunks(const Job* job, Inputs inputs, const Offsets* starts, Offsets run, u64 first, u64 end,
                       u32 lane, const double* origins, Partial* totals) {
    Dim inner = job->reduced.inner;
    u32 chunk_len = job->lanes * TILE;
    i32 skew = SKEWED ? (i32)((size_t)(inputs.values + starts[0].values + run.values) % 16 / INPUT_SIZE) : 0;
    i64 position = first * chunk_len + lane * RUN_WIDTH - skew;
    run = advance(run, inner.step, position);
    Offsets at[OUTS];
    Tile tiles[OUTS];
    UNROLL for (int j = 0; j < OUTS; j++) at[j] = advance(starts[j], run, 1);
    i64 index = job->first_index + run.out;

    for (u64 chunk = first; chunk < end; chunk++) {
        if (RAGGED && (ONE_TILE || (SKEWED && chunk == 0) || chunk >= job->full_chunks)) {
            i32 before = chunk == 0 ? skew - (i32)lane * RUN_WIDTH : 0;
            i32 left = (i32)lesser(inner.len + skew + chunk_len - chunk * chunk_len, 3 * chunk_len) - (i32)(chunk_len + lane * RUN_WIDTH);
            load_tiles(job, inputs, at, true, before, left, tiles);
            add_tiles(job, tiles, index, origins, totals);
        } else {
            load_tiles(job, inputs, at, false, 0, 0, tiles);
            add_tiles(job, tiles, index, origins, totals);
        }
        UNROLL for (int j = 0; j < OUTS; j++) at[j] = advance(at[j], inner.step, chunk_len);
        index += inner.step.out * chunk_len;
    }
}

// Slot 0 is merge.cl's own. In folded columns, each row of the fold is a slot of the real output.
INLINE u64 partial_index(const Job* job, u64 split, u64 output) {
    if (FOLD == 1) return (1 + split) * job->outputs + output;
    u64 row = divide(output, job->fold_width);
    u64 real_output = row / FOLD * job->fold_width + (output - row * job->fold_width);
    return (1 + split * FOLD + row % FOLD) * (job->outputs / FOLD) + real_output;
}

// Enough blocks at once to keep memory busy, where the totals leave registers for that.
#define TOTALS_BYTES (sizeof(Partial) * (ONE_TILE ? 1 : OUTS))

RESIDENT_KERNEL(TOTALS_BYTES <= 32 ? 4 : TOTALS_BYTES <= 128 ? 2 : 1) estimate(PARAMETERS(Job)) {
    Job* job = &given;
    SHARED Shared shared;
    Inputs inputs = {values, second, mask};
    // What the variant implies is spelt out, so that the compiler sees constants.
    if (ONE_LANE) job->lanes = 1, job->items = BLOCK_SIZE;
    if (FLAT) job->kept.rank = job->reduced.rank = 1;
    if (RUN_WIDTH > 1) job->reduced.inner.step.values = INPUT_SIZE;
    u32 lane = ONE_LANE ? 0 : ROWS ? THREAD_ID & (job->lanes - 1) : THREAD_ID / job->items;
    u32 item = ONE_LANE ? THREAD_ID : ROWS ? THREAD_ID >> count_ones(job->lanes - 1) : THREAD_ID - lane * job->items;
    u64 block = job->first_block + BLOCK_ID, split = SPLIT ? divide(block, job->item_blocks) : 0;
    u64 blocks_first = (block - split * job->item_blocks) * job->items * OUTS, first_output = blocks_first + item * (ACROSS ? OUTS : 1);
    if (REPEATED) {
        u32 sets = (u32)job->outputs / OUTS, turn = item / sets;
        split = block * job->repeats + turn;
        bool has_work = turn < job->repeats && split * job->chunks_per_split < job->chunks;
        first_output = has_work ? (item - turn * sets) * OUTS : job->outputs, split = has_work ? split : job->chunks;
    }
    u32 output_step = ACROSS ? 1 : job->items;

    BEGIN_OUTPUTS(shared);
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();

    // Threads past the last output repeat it, which keeps bounds checks out of the loop.
    Offsets starts[OUTS];
    double origins[OUTS];
    Partial totals[OUTS];
    UNROLL for (int j = 0; j < OUTS; j++) {
        u64 output = lesser(first_output + j * output_step, job->outputs - (ACROSS ? OUTS : 1));
        starts[j] = ACROSS && j ? advance(starts[0], job->kept.inner.step, j) : locate(job->header.start, job->kept, scratch, output);
        origins[j] = origin_of(job, inputs, starts[j]);
        totals[j] = empty_partial();
    }

    Offsets nowhere = {0, 0, 0, 0};
    if (ONE_TILE) {
        if (lane < job->lanes) add_chunks(job, inputs, starts, nowhere, 0, 1, lane, origins, totals);
    } else {
        u64 chunk = split * job->chunks_per_split, end = lesser(chunk + job->chunks_per_split, job->chunks);
        u64 run = divide(chunk, job->chunks_per_run), first = chunk - run * job->chunks_per_run;
        for (; chunk < end && lane < job->lanes; run++, first = 0) {
            u64 last = lesser(job->chunks_per_run, first + end - chunk);
            add_chunks(job, inputs, starts, locate_run(nowhere, job->reduced, scratch, run), first, last, lane, origins, totals);
            chunk += last - first;
        }
    }

#if ONE_LANE
    UNROLL for (int j = 0; j < OUTS; j++) {
        u64 output = first_output + j * output_step;
        if (output >= job->outputs) break;
        if (SPLIT) PARTIALS[partial_index(job, split, output)] = totals[j];
        else if (!store_result(job, totals[j], origins[j], out + starts[j].out, mailbox)) LEAVE_UNDECIDED(shared, output, blocks_first);
    }
#else
    // One copy of this serves every output, each moving to the front in turn, so that the totals stay in
    // registers and the code stays small.
    ROLLED for (int j = 0; j < OUTS; j++) {
        Partial total = merge_lanes(totals[0], lane, job->lanes, ROWS ? 1 : job->items, ROWS, shared.room.partials);
        UNROLL for (int later = 1; later < OUTS; later++) totals[later - 1] = totals[later];
        u64 output = first_output + j * output_step;
        if (lane == 0 && output < job->outputs) {
            Offsets at = locate(job->header.start, job->kept, scratch, output);
            if (SPLIT) PARTIALS[partial_index(job, split, output)] = total;
            else if (!store_result(job, total, OUTS == 1 ? origins[0] : origin_of(job, inputs, at), out + at.out, mailbox)) LEAVE_UNDECIDED(shared, output, blocks_first);
        }
    }
#endif
    END_OUTPUTS(shared, blocks_first);
}
