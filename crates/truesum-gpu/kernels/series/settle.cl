// Recomputes the entries of a scan or of windows that were left undecided. Both kernels usually find that there are none, and end.

typedef char an_exact_state_fits_its_place[sizeof(Exact) <= EXACT_BYTES ? 1 : -1];

#define SPANS(series) ((GLOBAL Exact*)(scratch + job->totals) + (series) * job->spans)
#define HAS_UNDECIDED (*(GLOBAL u32*)(scratch + job->has_undecided) != 0)

// Adds some elements, or takes them out. Whole spans come from their totals, if there are any.
INLINE void take_range(const Job* job, const GLOBAL u8* values, GLOBAL u8* scratch, Segment own, Exact* exact, u64 first, u64 end, int sign) {
    Type input = job->exact.input;
    ROLLED while (first < end) {
        if (job->spans > 0 && first + job->span <= end && first % job->span == 0) {
            merge_exact(&job->exact, exact, SPANS(own.series) + first / job->span, sign);
            first += job->span;
            continue;
        }
        u64 lane = lane_of(load_bits(ELEMENT_AT(own.at, first++), input.size), input);
        if (!(job->exact.skips_nan && is_nan_lane(lane, input))) take_exactly(&job->exact, exact, lane, sign);
    }
}

// Its segments are the spans.
KERNEL total_spans(PARAMETERS(Job)) {
    Job copy = given, *job = &copy;
    if (!HAS_UNDECIDED) return;
    EACH_THREAD_TASK(task) {
        Segment own = segment_at(job, scratch, task, true);
        Exact exact;
        open_exact(&job->exact, &exact);
        take_range(job, values, scratch, own, &exact, own.first, own.first + own.len, 1);
        keep_exact(&job->exact, (GLOBAL Exact*)(scratch + job->totals) + task, &exact);
    }
}

KERNEL settle_entries(PARAMETERS(Job)) {
    Job copy = given, *job = &copy;
    SHARED u32 settled;
    if (THREAD_ID == 0) settled = 0;
    BARRIER();
    if (!HAS_UNDECIDED) job->tasks = 0;
    u32 size = job->exact.output.size;
    EACH_THREAD_TASK(task) {
        Segment own = segment_at(job, scratch, task, true);
        Exact exact;
        u64 covered[2] = {0, 0};
        u32 count = 0;
        ROLLED for (u64 entry = own.first; entry < own.first + own.len; entry++) {
            if (load_bits(ENTRY_AT(own.at, entry), size) != undecided_bits(size)) continue;
            u64 ends[2] = {entry - lesser(entry, job->behind), lesser(entry + 1 + job->ahead, job->exact.elements)};
            if (ends[0] >= covered[1]) open_exact(&job->exact, &exact), covered[0] = covered[1] = ends[0];
            ROLLED for (int side = 0; side < 2; side++) {
                take_range(job, values, scratch, own, &exact, covered[side], ends[side], 2 * side - 1);
                covered[side] = ends[side];
            }
            u32 fault = store_exact(&job->exact, ENTRY_AT(own.at, entry), &exact);
            if (fault != 0) mailbox[job->exact.header.mailbox + fault] = job->exact.header.subject;
            count++;
        }
        if (count > 0) atomic_add_u32(&settled, count);
    }
    BARRIER();
    count_settled(&job->exact, mailbox, settled);
}
