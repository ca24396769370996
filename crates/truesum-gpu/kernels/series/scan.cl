// Each thread walks a segment of a series. With ONLY_TOTALS it keeps that segment's total, and otherwise it starts from the totals before it
// and writes every entry.
//
// A team of threads moves a few steps of all its segments through local memory, so that its loads and stores are whole lines even if ALONG,
// where neighbours in memory are in one segment.

#define TEAM 32
#define ROW_OF(turn) (ALONG ? THREAD_ID / TEAM * TEAM + (turn) * (TEAM / STEPS) + THREAD_ID % TEAM / STEPS : THREAD_ID)
#define STEP_OF(turn) (ALONG ? THREAD_ID % STEPS : (turn))

// A segment's steps are numbered from `skew`, so that each tile of them starts a line, which halves the time of odd rows.
// `at` is where step 0 would be.
typedef struct {
    i64 at;
    u32 skew, len;
} Row;

INLINE void fetch(const GLOBAL u8* values, const LOCAL Row* sources, i64 step, u32 first, Staged* loaded) {
    UNROLL for (u32 turn = 0; turn < STEPS; turn++) {
        Row row = sources[ROW_OF(turn)];
        u32 nth = first + STEP_OF(turn);
        loaded[turn] = nth - row.skew < row.len ? (Staged)load_bits(values + nth * step + row.at, INPUT_SIZE) : 0;
    }
}

// The next tile is on its way while one is walked. On an H100, fewer registers and more blocks were no faster for f32, and slower for f64.
RESIDENT_KERNEL(2) scan(PARAMETERS(Job)) {
    const Job* job = &given;
    // The spare column keeps the threads out of each other's banks.
    SHARED Staged tile[BLOCK_SIZE][STEPS + 1];
    SHARED Row sources[BLOCK_SIZE], targets[BLOCK_SIZE];
    Offsets step = job->exact.reduced.inner.step;
    bool is_skewed = ALONG && job->segment >= 8 * STEPS && (ONLY_TOTALS ? step.values == INPUT_SIZE : step.out == OUTPUT_SIZE);
    u32 steps = (u32)job->segment + (is_skewed ? STEPS - 1 : 0);
    for (u64 first_task = (u64)BLOCK_ID * BLOCK_SIZE; first_task < job->tasks; first_task += job->blocks * BLOCK_SIZE) {
        Segment own = segment_at(job, scratch, lesser(first_task + THREAD_ID, job->tasks - 1), ALONG);
        Offsets start = advance(own.at, step, own.first);
        u32 len = first_task + THREAD_ID < job->tasks ? (u32)own.len : 0;
        u32 skew = is_skewed ? (ONLY_TOTALS ? (u32)start.values / INPUT_SIZE : (u32)start.out / OUTPUT_SIZE) % STEPS : 0;
        Row source = {start.values - skew * step.values, skew, len}, target = {start.out - skew * step.out, skew, len};
        sources[THREAD_ID] = source, targets[THREAD_ID] = target;
        BARRIER_OF(TEAM);
        Staged loaded[STEPS];
        fetch(values, sources, step.values, 0, loaded);
        State state = ONLY_TOTALS || len == 0 ? empty_state() : total_of_spans(job, scratch, own.series, 0, own.index);
        ROLLED for (u32 first = 0; first < steps; first += STEPS) {
            UNROLL for (u32 turn = 0; turn < STEPS; turn++) tile[ROW_OF(turn)][STEP_OF(turn)] = loaded[turn];
            BARRIER_OF(TEAM);
            fetch(values, sources, step.values, first + STEPS, loaded);
            i32 from = first == 0 ? skew : 0, to = min((i32)(skew + len - first), STEPS);
            if (!take_tile(&state, tile[THREAD_ID], from, to)) {
                ROLLED for (i32 at = from; at < to; at++) {
                    // A tile that was tried may have been overwritten.
                    take(&state, TAKES_TILES ? load_bits(values + (first + at) * step.values + sources[THREAD_ID].at, INPUT_SIZE) : tile[THREAD_ID][at]);
                    if (!ONLY_TOTALS) tile[THREAD_ID][at] = (Staged)entry_of(state, job, scratch, mailbox);
                }
            }
            state = tidied(state);
            BARRIER_OF(TEAM);
            UNROLL for (u32 turn = 0; turn < (ONLY_TOTALS ? 0 : STEPS); turn++) {
                Row row = targets[ROW_OF(turn)];
                u32 nth = first + STEP_OF(turn);
                if (nth - row.skew < row.len) store_bits(out + nth * step.out + row.at, tile[ROW_OF(turn)][STEP_OF(turn)], OUTPUT_SIZE);
            }
            BARRIER_OF(TEAM);
        }
        if (ONLY_TOTALS && len > 0) NODES(own.series)[own.index] = state;
    }
}
