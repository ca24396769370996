// Each thread walks a segment of a series. With ONLY_TOTALS it keeps that segment's total, and otherwise it starts from the totals before it
// and writes every entry.
//
// A block moves a few steps of all its segments through local memory, so that its loads and stores are whole lines even if ALONG, where
// neighbours in memory are in one segment.

#if INPUT_SIZE == 8 || (OUTPUT_SIZE == 8 && !ONLY_TOTALS)
typedef u64 Staged;
#define STEPS 16
#else
typedef u32 Staged;
#define STEPS 32
#endif

// Loads that are under way at once.
#define BURST 8
#define ROW_OF(turn) (ALONG ? (turn) * (BLOCK_SIZE / STEPS) + THREAD_ID / STEPS : THREAD_ID)
#define STEP_OF(turn) (ALONG ? THREAD_ID % STEPS : (turn))

RESIDENT_KERNEL(4) scan(PARAMETERS(Job)) {
    const Job* job = &given;
    // The spare column keeps the threads out of each other's banks.
    SHARED Staged tile[BLOCK_SIZE][STEPS + 1];
    SHARED i64 sources[BLOCK_SIZE], targets[BLOCK_SIZE];
    SHARED u32 lens[BLOCK_SIZE];
    Offsets step = job->exact.reduced.inner.step;
    for (u64 first_task = (u64)BLOCK_ID * BLOCK_SIZE; first_task < job->tasks; first_task += job->blocks * BLOCK_SIZE) {
        Segment own = segment_at(job, scratch, lesser(first_task + THREAD_ID, job->tasks - 1), ALONG);
        u32 len = first_task + THREAD_ID < job->tasks ? (u32)own.len : 0;
        Offsets start = advance(own.at, step, own.first);
        sources[THREAD_ID] = start.values, targets[THREAD_ID] = start.out, lens[THREAD_ID] = len;
        State state = ONLY_TOTALS || len == 0 ? empty_state() : total_of_spans(job, scratch, own.series, 0, own.index);
        BARRIER();
        ROLLED for (u32 first = 0; first < (u32)job->segment; first += STEPS) {
            ROLLED for (u32 burst = 0; burst < STEPS; burst += BURST) {
                Staged loaded[BURST];
                UNROLL for (u32 n = 0; n < BURST; n++) {
                    u32 row = ROW_OF(burst + n), position = first + STEP_OF(burst + n);
                    loaded[n] = position < lens[row] ? (Staged)load_bits(values + sources[row] + position * step.values, INPUT_SIZE) : 0;
                }
                UNROLL for (u32 n = 0; n < BURST; n++) tile[ROW_OF(burst + n)][STEP_OF(burst + n)] = loaded[n];
            }
            BARRIER();
            ROLLED for (u32 at = 0; at < STEPS && first + at < len; at++) {
                take(&state, tile[THREAD_ID][at]);
                if (!ONLY_TOTALS) tile[THREAD_ID][at] = (Staged)entry_of(state, job, scratch, mailbox);
            }
            state = tidied(state);
            BARRIER();
            UNROLL_BY_FOUR for (u32 turn = 0; turn < (ONLY_TOTALS ? 0 : STEPS); turn++) {
                u32 row = ROW_OF(turn), position = first + STEP_OF(turn);
                if (position < lens[row]) store_bits(out + targets[row] + position * step.out, tile[row][STEP_OF(turn)], OUTPUT_SIZE);
            }
            BARRIER();
        }
        if (ONLY_TOTALS && len > 0) NODES(own.series)[own.index] = state;
    }
}
