// What scans and windows do with any state.

typedef char a_state_fits_its_node[sizeof(State) <= STATE_BYTES ? 1 : -1];

#ifndef HAS_PIVOT
INLINE State sequel(State state) { return empty_state(); }
INLINE State with_sequel(State a, State b) { return join(a, b); }
#endif

#ifndef HAS_TIDYING
INLINE State tidied(State state) { return state; }
#endif

INLINE void take(State* state, Bits bits) {
    if (SKIP_NAN && is_nan(bits, INPUT_KIND, INPUT_SIZE)) return;
    state->count++;
    add(state, bits);
}

#define NODES(series) ((GLOBAL State*)(scratch + job->totals) + (series) * job->nodes)

// The totals of spans are the leaves of a tree, in which each node joins BRANCHES of the level below.
INLINE State total_of_spans(const Job* job, GLOBAL u8* scratch, u64 series, u64 first, u64 end) {
    State state = empty_state();
    u64 level = 0, len = job->spans;
    ROLLED while (first < end) {
        if (first % BRANCHES == 0 && end % BRANCHES == 0) {
            level += len, len /= BRANCHES, first /= BRANCHES, end /= BRANCHES;
        } else {
            state = tidied(join(state, NODES(series)[level + (first % BRANCHES != 0 ? first++ : --end)]));
        }
    }
    return state;
}

// An entry's bits, or those that tell `settle_entries` to find it.
INLINE u64 entry_of(State state, const Job* job, GLOBAL u8* scratch, GLOBAL u64* mailbox) {
    Outcome result = finish(state, job);
    if (result.decided) return result.bits;
    if (IS_EXTREMUM) {
        mailbox[job->exact.header.mailbox + FAULT_OVERFLOW] = job->exact.header.subject;
        return 0;
    }
    *(GLOBAL u32*)(scratch + job->has_undecided) = 1;
    return undecided_bits(OUTPUT_SIZE);
}
