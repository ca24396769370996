// Joins the splits of each entry. If CENTRED, it stores the ball itself, as three f64.

// Splits whose loads are under way at once.
#define SPLITS_TOGETHER (ROUGH ? 8 : 4)

INLINE Offsets entry_at(const Job* job, const GLOBAL u8* scratch, u64 entry) {
    u64 column = divide(entry, job->rows.len), matrix = divide(column, job->columns.len);
    Offsets at = advance(locate(job->header.start, job->batches, scratch, matrix), job->columns.step, column - matrix * job->columns.len);
    return advance(at, job->rows.step, entry - column * job->rows.len);
}

INLINE Sum added(Sum a, Sum b) {
    Ball tops = two_sum(a.top, b.top);
    a.rest.error += b.rest.error, b.rest.error = 0.0;
    a.rest = plus_number(a.rest, is_finite(tops.high) ? tops.low : 0.0);
    return sum_of(tops.high, ROUGH ? a.rest : plus(a.rest, b.rest));
}

INLINE Ball total_at(const Job* job, const GLOBAL u8* scratch, u64 entry) {
    Sum sum = sum_of(0.0, exactly(0.0));
    ROLLED for (u64 first = 0; first < job->splits; first += SPLITS_TOGETHER) {
        Partial partials[SPLITS_TOGETHER];
        UNROLL for (int nth = 0; nth < SPLITS_TOGETHER; nth++) partials[nth] = PARTIAL(lesser(first + nth, job->splits - 1), entry);
        UNROLL for (int nth = 0; nth < SPLITS_TOGETHER; nth++) {
            if (first + nth < job->splits) sum = added(sum, SUM_OF_PARTIAL(partials[nth]));
        }
    }
    return ball_of(sum);
}

KERNEL merge(PARAMETERS(Job)) {
    const Job* job = &given;
    SHARED Retries retries;
    if (THREAD_ID == 0) retries.len = 0;
    BARRIER();
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();
    u64 first = (job->first_block + BLOCK_ID) * BLOCK_SIZE, entry = lesser(first + THREAD_ID, job->entries - 1);
    bool is_inside = first + THREAD_ID < job->entries;
    Offsets at = entry_at(job, scratch, entry);
#if CENTRED
    if (is_inside) ((GLOBAL Ball*)out)[at.out / OUTPUT_SIZE] = total_at(job, scratch, entry);
#elif REFINES
    if (is_inside && scratch[job->crowded] == MARK && is_undecided(out, at)) finish_entry(job, mask, out, scratch, at, total_at(job, scratch, entry));
#elif !ROUGH
    add_together(&retries.len, is_inside && finish_entry(job, mask, out, scratch, at, total_at(job, scratch, entry)));
    BARRIER();
    if (THREAD_ID == 0 && is_crowd(retries.len, BLOCK_SIZE)) scratch[job->crowded] = MARK;
#else
    SHARED Ball balls[BLOCK_SIZE];
    bool is_left = store_entry(mask, out, at, is_inside, total_at(job, scratch, entry), true);
    if (is_left) list_retry(&retries, THREAD_ID);
    FULL_BARRIER();
    u32 count = retries.len;
    if (is_crowd(count, BLOCK_SIZE)) {
        if (is_left) mark_undecided(job, scratch, at.out / OUTPUT_SIZE);
        if (THREAD_ID == 0) scratch[job->crowded] = MARK;
        count = 0;
    }
    u32 lanes = lanes_for(count);
    if (THREAD_ID / lanes < count) at = entry_at(job, scratch, first + retries.entries[THREAD_ID / lanes]);
    retry(job, values, second, mask, out, scratch, THREAD_ID / lanes < count, at, lanes, balls);
#endif
}
