// The greatest key, or the complement of the least.

typedef struct {
    u64 count;
    Key key;
    u32 has_nan;
} State;

#define FLIP (IS_LEAST ? KEY_MASK : 0)

INLINE State empty_state() {
    State state = {0, 0, 0};
    return state;
}

INLINE State join(State a, State b) {
    State state = {a.count + b.count, a.key > b.key ? a.key : b.key, a.has_nan | b.has_nan};
    return state;
}

INLINE void add(State* state, Bits bits) {
    State one = {0, ordered((Key)bits) ^ FLIP, is_nan(bits, INPUT_KIND, INPUT_SIZE)};
    *state = join(*state, one);
}

// Only an integer that the result's type cannot hold is undecided.
INLINE Outcome finish(State state, const Job* job) {
    Key bits = unordered(state.key ^ FLIP);
    if (OUTPUT_IS_FLOAT) return state.has_nan || state.count == 0 ? encoded(NOT_A_NUMBER) : outcome(picked(bits), true);
    i64 x = to_integer(bits, INPUT_KIND, INPUT_SIZE), kept = to_integer((u64)x << (64 - 8 * OUTPUT_SIZE) >> (64 - 8 * OUTPUT_SIZE), OUTPUT_KIND, OUTPUT_SIZE);
    return outcome((u64)x, kept == x && (x >= 0 || (INPUT_KIND == KIND_SIGNED) == (OUTPUT_KIND == KIND_SIGNED)));
}
