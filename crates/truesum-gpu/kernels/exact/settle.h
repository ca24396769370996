// How a block recomputes sums exactly.

// Up to this many elements, a thread takes a whole output.
#define SHORT_OUTPUT 32

#define ARRAYS const GLOBAL u8 *values, const GLOBAL u8 *second, const GLOBAL u8 *mask, GLOBAL u8 *scratch

// The bias, times one.
INLINE Term term_of_bias(const ExactJob* job, const GLOBAL u8* bias) {
    Term term = term_of(lane_of(load_bits(bias, job->bias.size), job->bias), job->bias);
    term.place += UNITS;
    return term;
}

INLINE void take_term(const ExactJob* job, Totals* totals, int round, int sum, Term term) {
    if (term.is_special) totals->specials |= 1u << slot_of(sum, term);
    ROLLED for (u32 digit = 0; digit < term.digits && !term.is_special; digit++) {
        i64 word = digit_of(term, digit);
        take_word(job, totals, round, slot_of(sum, term) + DIGIT * digit, term.is_negative ? -word : word);
    }
}

INLINE void totals_of_elements(ExactJob* job, ARRAYS, Offsets start, Totals* totals) {
    open_totals(totals);
    ROLLED for (int round = SURVEYING; round <= ADDING; round++) {
        if (round == ADDING) make_room(job, totals);
        ROLLED for (u32 position = 0; position < job->elements; position++) {
            Element element;
            LOAD_ELEMENT(element, locate(start, job->reduced, scratch, position), true);
            element = in_lanes(job, element);
            if (element.mask == 0 || is_skipped(job, element)) continue;
            totals->count += round == SURVEYING;
            EACH_SUM(sum) take_term(job, totals, round, sum, term_of_sum(job, sum, element.x, element.y));
        }
        if (!PLAIN && job->bias.size) take_term(job, totals, round, QUADRATIC, term_of_bias(job, mask + start.mask));
    }
}

// Adds every `step`th position of one output to this thread's column.
INLINE void add_positions(const ExactJob* job, ARRAYS, Offsets start, u64 first, u64 end, u32 step, LOCAL Columns* columns) {
    if (!PLAIN && job->bias.size && first == 0) add_term(columns, THREAD_ID % COLUMNS, QUADRATIC, term_of_bias(job, mask + start.mask));
    u64 count = 0;
    Offsets next = advance(start, job->reduced.inner.step, first), stride = {0, 0, 0, 0};
    stride = advance(stride, job->reduced.inner.step, step);
    for (; first < end; first += TOGETHER * step) {
        Element loaded[TOGETHER];
        u32 left = (u32)lesser(end - first, TOGETHER * BLOCK_SIZE);
        if (job->reduced.rank == 1 && left > (TOGETHER - 1) * step) {
            UNROLL for (int n = 0; n < TOGETHER; n++, next = advance(next, stride, 1)) {
                LOAD_ELEMENT(loaded[n], next, true);
            }
        } else {
            UNROLL for (int n = 0; n < TOGETHER; n++) {
                LOAD_ELEMENT(loaded[n], locate(start, job->reduced, scratch, lesser(first + n * step, end - 1)), true);
            }
        }
        UNROLL for (int n = 0; n < TOGETHER; n++) {
            Element element = in_lanes(job, loaded[n]);
            if (n * step >= left || element.mask == 0 || is_skipped(job, element)) continue;
            count++;
            EACH_SUM(sum) add_term(columns, THREAD_ID % COLUMNS, sum, term_of_sum(job, sum, element.x, element.y));
        }
    }
    add_carrying(columns->words + THREAD_ID % COLUMNS, count);
}

// Adds the first `len` columns to their tallies, if they have any. The block that completes a tally takes the whole of it back.
INLINE void exchange(const ExactJob* job, GLOBAL Tally* tally, u32 len, u64 positions, LOCAL Columns* columns) {
    bool is_shared = job->tallies != NOWHERE && THREAD_ID % COLUMNS < len;
    if (is_shared) {
        EACH_CELL(row, column) {
            if (word_at(columns, row, column) != 0) atomic_add_u64(tally->words + row, word_at(columns, row, column));
        }
        if (THREAD_ID < COLUMNS) atomic_or_u32(&tally->specials, columns->specials[THREAD_ID]);
        FENCE();
    }
    FULL_BARRIER();
    if (THREAD_ID < COLUMNS) columns->is_complete[THREAD_ID] = is_shared && atomic_add_u64(&tally->positions, positions) + positions == job->positions;
    if (is_shared) {
        clear_columns(columns);
        FENCE();
    }
    FULL_BARRIER();
    if (columns->is_complete[THREAD_ID % COLUMNS]) {
        EACH_CELL(row, column) add_carrying(columns->words + row * COLUMNS + column, atomic_add_u64(tally->words + row, 0));
        if (THREAD_ID < COLUMNS) columns->specials[THREAD_ID] = atomic_or_u32(&tally->specials, 0);
    }
    BARRIER();
}

// Takes the `waiting` outputs that are on the list, which counts from `first`, and any that it finds from `region` to `end`.
// Every thread must call it.
INLINE void settle_outputs(ExactJob own, ARRAYS, GLOBAL u8* out, GLOBAL u64* mailbox, u64 first, u64 region, u64 end, u32 waiting,
                           LOCAL Undecided* list, LOCAL Columns* columns) {
    ExactJob* job = &own;
    specialise(job);
#if SPECIALISED
    job->mask.kind = KIND_BOOL, job->mask.size = HAS_MASK;
#endif
    u32 split = BLOCK_ID % job->splits;
    u64 settled = 0;
    u64 first_position = job->elements * split / job->splits, end_position = job->elements * (split + 1) / job->splits;
    bool are_short = job->positions <= SHORT_OUTPUT && job->tallies == NOWHERE;
    // No barrier is under a condition of its own, which some OpenCL compilers get wrong.
    while ((waiting = fill_list(job, out, scratch, first, &region, end, waiting, list)) > 0) {
        // The last `len` on the list. Columns take them in turn.
        u32 len = min(waiting, are_short ? BLOCK_SIZE : job->abreast), abreast = 1;
        while (abreast < len) abreast *= 2;
        waiting -= len, settled += len;
        u64 output = first + list->outputs[waiting + min(THREAD_ID % abreast, len - 1)];
        Offsets start = locate(job->header.start, job->kept, scratch, output);
        if (!are_short) clear_columns(columns);
        BARRIER();
        if (!are_short && THREAD_ID % abreast < len) {
            add_positions(job, values, second, mask, scratch, start, first_position + THREAD_ID / abreast, end_position, BLOCK_SIZE / abreast, columns);
        }
        BARRIER();
        if (!are_short) join_columns(columns, abreast);
        BARRIER();
        exchange(job, (GLOBAL Tally*)(scratch + job->tallies) + output, len, end_position - first_position, columns);
        if (THREAD_ID < len && (job->tallies == NOWHERE || columns->is_complete[THREAD_ID])) {
            Totals totals;
            if (are_short) totals_of_elements(job, values, second, mask, scratch, start, &totals);
            else totals_of_column(job, columns, THREAD_ID, &totals);
            if (!PLAIN && OP(HAS_MAXIMUM)) totals.key = lane_of(load_bits(second + start.second, job->second.size), job->second);
            u32 fault = store_finished(job, out + start.out, &totals);
            if (fault != 0) mailbox[job->header.mailbox + fault] = job->header.subject;
        }
        if (THREAD_ID == 0) list->len = waiting;
        BARRIER();
    }
    if (split == 0) count_settled(job, mailbox, settled);
}
