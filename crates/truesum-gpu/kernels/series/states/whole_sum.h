// A sum of integers in 128 bits, for an integer result.

typedef struct {
    u64 count, low;
    i64 high;
} State;

INLINE State empty_state() {
    State state = {0, 0, 0};
    return state;
}

INLINE State join(State a, State b) {
    u64 low = a.low + b.low;
    State state = {a.count + b.count, low, a.high + b.high + (low < b.low)};
    return state;
}

INLINE void add(State* state, Bits bits) {
    i64 x = to_integer(bits, INPUT_KIND, INPUT_SIZE);
    State one = {0, (u64)x, INPUT_KIND == KIND_SIGNED ? x >> 63 : 0};
    *state = join(*state, one);
}

// One that does not fit is undecided, and the exact path reports it.
INLINE Outcome finish(State state, const Job* job) {
    i64 kept = to_integer(state.low << (64 - 8 * OUTPUT_SIZE) >> (64 - 8 * OUTPUT_SIZE), OUTPUT_KIND, OUTPUT_SIZE);
    return outcome(state.low, kept == (i64)state.low && state.high == (OUTPUT_KIND == KIND_SIGNED ? kept >> 63 : 0));
}
