// A family's state with its count: how threads join theirs, and how the last one is stored.

typedef struct {
    State state;
#if MASKED
    double count;
#endif
} Partial;

typedef char partial_matches_the_host[sizeof(Partial) <= PARTIAL_BYTES ? 1 : -1];

#define PARTIALS ((GLOBAL Partial*)(scratch + job->partials))

INLINE Partial empty_partial() {
    Partial empty = {empty_state()};
    return empty;
}

INLINE Partial merge_partials(Partial a, Partial b) {
    a.state = merge(a.state, b.state);
#if MASKED
    a.count += b.count;
#endif
    return a;
}

// Joins the partials of `lanes` threads, `spacing` apart, into the first. Every thread must call it.
// If `adjacent`, the spacing is one and `lanes` is a power of two.
INLINE Partial merge_lanes(Partial own, u32 lane, u32 lanes, u32 spacing, bool adjacent, LOCAL Partial* shared) {
    u32 distance = BLOCK_SIZE / 2;
    while (distance >= lanes) distance /= 2;
    for (; distance >= (adjacent ? WARP_SIZE : 1); distance /= 2) {
        shared[THREAD_ID] = own;
        BARRIER();
        if (lane < distance && lane + distance < lanes) own = merge_partials(own, shared[THREAD_ID + distance * spacing]);
        BARRIER();
    }
#if WARP_SIZE > 1
    for (; distance > 0; distance /= 2) {
        union {
            Partial partial;
            u64 words[sizeof(Partial) / 8];
        } other = {own};
        UNROLL for (int at = 0; at < sizeof(Partial) / 8; at++) other.words[at] = shuffle_down(other.words[at], distance);
        own = merge_partials(own, other.partial);
    }
#endif
    return own;
}

// What an output's elements are measured from: logsumexp's maximum; a variance's pivot, which is the
// first finite element among a few; or a norm's scale, which brings a very large or small first element near one.
INLINE double origin_of(const Job* job, Inputs inputs, Offsets at) {
#if HAS_MAXIMUM
    return to_nearest_f64((Bits)load_bits(inputs.second + at.second, SECOND_SIZE), SECOND);
#elif SCALED
    int exponent = (int)(LOAD(u64, inputs.values + at.values) >> 52 & 0x7ff) - 1023;
    bool is_extreme = (exponent < -300 && exponent > -1023) || (exponent > 300 && exponent < 1024);
    return job->whole && is_extreme ? two_to(-min(max(exponent, -1000), 1000)) : 1.0;
#elif CENTRED && !MASKED
    // With no branch on this load, the tiles' loads need not wait for it.
    double first = to_nearest_f64((Bits)load_bits(inputs.values + at.values, INPUT_SIZE), INPUT);
    return job->whole && is_finite(first) ? first : 0.0;
#elif CENTRED
    for (u32 tried = 0; job->whole && tried < lesser(16, job->reduced.inner.len); tried++) {
        Bits x, y;
        bool kept = load_element(inputs, advance(at, job->reduced.inner.step, tried), &x, &y);
        if (kept && is_finite(to_nearest_f64(x, INPUT))) return to_nearest_f64(x, INPUT);
    }
#endif
    return 0.0;
}

// Returns whether that is the end of the output.
INLINE bool store_result(const Job* job, Partial partial, double origin, GLOBAL u8* to, GLOBAL u64* mailbox) {
#if MASKED
    Outcome result = finish(partial.state, partial.count, origin, job);
#else
    Outcome result = finish(partial.state, job->count, origin, job);
#endif
    if (IS_EXTREMUM) {
        // Nothing is estimated here, so an undecided output is one of no elements.
        store_bits(to, result.decided ? result.bits : OUTPUT_IS_FLOAT ? encoded(NOT_A_NUMBER).bits : 0, OUTPUT_SIZE);
        if (!result.decided) mailbox[job->header.mailbox + FAULT_EMPTY] = job->header.subject;
        return true;
    }
    bool decided = result.decided && (OUTPUT_IS_FLOAT || (result.bits ^ undecided_bits(OUTPUT_SIZE)) << (64 - 8 * OUTPUT_SIZE) != 0);
    store_bits(to, decided ? result.bits : undecided_bits(OUTPUT_SIZE), OUTPUT_SIZE);
    return decided;
}
