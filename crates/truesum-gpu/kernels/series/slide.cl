// Each thread writes a segment of windows, which is no longer than one of them. Each is a suffix of the elements that leave during the
// segment, those that stay throughout, and a prefix of those that enter. The twin of `slide` in truesum-series.

// Adds the elements at those of some positions that are in the series, the last first.
INLINE void take_each(State* state, const Job* job, const GLOBAL u8* values, Offsets at, i64 first, i64 end) {
    ROLLED for (i64 position = min(end, (i64)job->exact.elements) - 1; position >= max(first, (i64)0); position--) {
        take(state, load_bits(ELEMENT_AT(at, position), INPUT_SIZE));
    }
}

KERNEL slide(PARAMETERS(Job)) {
    const Job* job = &given;
    i64 width = job->behind + 1 + job->ahead;
    EACH_THREAD_TASK(task) {
        Segment own = segment_at(job, scratch, task, ALONG);
        i64 first = (i64)own.first - (i64)job->behind, staying = max(first + (i64)own.len, (i64)0), end = min(first + width, (i64)job->exact.elements);
        State state = empty_state(), middles[CHUNK], suffixes[CHUNK];
        u64 first_span = job->spans ? divide(staying + job->span - 1, job->span) : 0, end_span = job->spans ? divide(end, job->span) : 0;
        if (first_span < end_span) {
            state = total_of_spans(job, scratch, own.series, first_span, end_span);
            take_each(&state, job, values, own.at, end_span * job->span, end);
            end = first_span * job->span;
        }
        take_each(&state, job, values, own.at, staying, end);

        u32 len = (u32)own.len, chunks = (len + CHUNK - 1) / CHUNK;
        ROLLED for (u32 chunk = chunks; chunk-- > 0;) {
            middles[chunk] = state = tidied(state);
            if (chunk > 0) take_each(&state, job, values, own.at, first + chunk * CHUNK, first + min(chunk * CHUNK + CHUNK, len));
        }
        State entered = empty_state();
        ROLLED for (u32 chunk = 0; chunk < chunks; chunk++) {
            u32 base = chunk * CHUNK, steps = min(len - base, (u32)CHUNK);
            state = middles[chunk];
            ROLLED for (u32 step = steps; step-- > 0;) {
                take_each(&state, job, values, own.at, first + base + step, first + base + step + 1);
                suffixes[step] = state;
            }
            if (chunk == 0) entered = sequel(state);
            ROLLED for (u32 step = 0; step < steps; step++) {
                State window = with_sequel(suffixes[step], entered);
                u64 bits = window.count < job->min_count ? encoded(NOT_A_NUMBER).bits : entry_of(window, job, scratch, mailbox);
                store_bits(ENTRY_AT(own.at, own.first + base + step), bits, OUTPUT_SIZE);
                take_each(&entered, job, values, own.at, first + width + base + step, first + width + base + step + 1);
            }
        }
    }
}
