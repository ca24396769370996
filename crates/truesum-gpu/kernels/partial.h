// A family's state with its count: how threads join theirs, and how the last one is stored.

typedef struct {
    State state;
#if MASKED
    double count;
#endif
} Partial;

typedef char partial_matches_the_host[sizeof(Partial) <= PARTIAL_BYTES ? 1 : -1];

// `undecided` is a count and then a list of outputs. `signal` tells the host that the count is not zero.
#define OUTPUT_PARAMETERS GLOBAL u8* out, GLOBAL Partial* partials, GLOBAL u64* undecided, GLOBAL u32* signal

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

// What an output's elements are measured from: logsumexp's maximum, or a variance's pivot, which is the
// first finite element among a few.
INLINE double origin_of(const Job* job, Inputs inputs, Offsets at) {
#if HAS_MAXIMUM
    return to_nearest_f64((Bits)load_bits(inputs.second + at.second, SECOND_SIZE), SECOND);
#elif CENTRED && !MASKED
    // With no branch on this load, the tiles' loads need not wait for it.
    double first = to_f64((Bits)load_bits(inputs.values + at.values, INPUT_SIZE), INPUT);
    return job->whole && is_finite(first) ? first : 0.0;
#elif CENTRED
    for (u32 tried = 0; job->whole && tried < lesser(16, job->reduced.inner.len); tried++) {
        Bits x, y;
        bool kept = load_element(inputs, advance(at, job->reduced.inner.step, tried), &x, &y);
        if (kept && is_finite(to_f64(x, INPUT))) return to_f64(x, INPUT);
    }
#endif
    return 0.0;
}

INLINE void store_result(const Job* job, Partial partial, double origin, u64 output, GLOBAL u8* to,
                         GLOBAL u64* undecided, GLOBAL u32* signal) {
#if MASKED
    Outcome result = finish(partial.state, partial.count, origin, job);
#else
    Outcome result = finish(partial.state, job->count, origin, job);
#endif
    store_bits(to, result.bits, OUTPUT_SIZE);
    if (!result.decided) {
        u64 slot = atomic_add_u64(undecided, 1);
        if (slot == 0) *signal = 1;
        if (slot < job->undecided_capacity) undecided[1 + slot] = output;
    }
}
