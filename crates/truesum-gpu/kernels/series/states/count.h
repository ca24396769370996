// The twins of `states` in truesum-series, which derives each bound. Every state has a count.

typedef struct {
    u64 count;
} State;

INLINE State empty_state() {
    State state = {0};
    return state;
}

INLINE void add(State* state, Bits bits) {}

INLINE State join(State a, State b) {
    a.count += b.count;
    return a;
}

INLINE Outcome finish(State state, const Job* job) { return encoded((double)state.count); }
