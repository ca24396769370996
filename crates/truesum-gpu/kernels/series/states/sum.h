// A sum of floats, in a ball that measures what it loses.

// Only f64 and long integers can overflow `high`, which otherwise is the IEEE result of any infinities and NaNs itself.
#define HAS_SPECIALS (INPUT_SIZE == 8)

#define IS_FLOAT_SUM 1

typedef struct {
    u64 count;
    Ball sum;
    double specials;
} State;

INLINE State empty_state() {
    State state = {0, {0.0, 0.0, 0.0}, 0.0};
    return state;
}

// Most narrow elements fit `high` whole, which spares the f64 unit half its work.
INLINE void add(State* state, Bits bits) {
    double x = to_f64(bits, INPUT_KIND, INPUT_SIZE);
    Ball high = two_sum(state->sum.high, x);
    state->sum.high = high.high;
    if (HAS_SPECIALS || high.low != 0.0) {
        Ball low = two_sum(state->sum.low, high.low);
        state->sum.low = low.high, state->sum.error += fabs(low.low);
    }
    if (HAS_SPECIALS) state->specials = fma(x, 0x1p-60, state->specials);
}

INLINE State join(State a, State b) {
    State state = {a.count + b.count, plus(a.sum, b.sum), a.specials + b.specials};
    return state;
}

#define HAS_TIDYING 1
INLINE State tidied(State state) {
    if (is_finite(state.sum.high)) state.sum = normalized(state.sum);
    return state;
}

INLINE Outcome finish(State state, const Job* job) {
    double count = (double)state.count, nearest = state.sum.high + state.sum.low, specials = HAS_SPECIALS ? state.specials : state.sum.high;
    if (state.sum.error == 0.0) {
        if (OUTPUT_SIZE == 8 && DIVISORS == 0) return encoded(nearest);
        if (DIVISORS == 0 && f64_to_bits(state.sum.low) == 0) return encoded(nearest);
        u64 bits = f64_to_bits(nearest);
        bool is_clear = (((u32)bits - ((1u << 28) - 4)) & ((1u << 29) - 1)) > 8 && (bits >> 52 & 0x7ff) > 1023 - 126;
        if (OUTPUT_SIZE == 4 && DIVISORS == 0 && is_clear) return encoded(nearest);
    }
    if (are_too_few(count, job)) return encoded(NOT_A_NUMBER);
    if (!is_finite(specials)) return encoded_if(specials, INPUT_KIND >= KIND_FLOAT);
    if (!is_moderate(state.sum)) return outcome(0, false);
    return round_to_float(ratio_of(state.sum, state.sum, count, job));
}
