// A compensated product of mantissas, with the exponents apart.

typedef struct {
    u64 count;
    Scaled product;
} State;

INLINE State empty_state() {
    State state = {0, rescaled(exactly(1.0), 0.0, 1.0)};
    return state;
}

INLINE void add(State* state, Bits bits) {
    double x = to_f64(bits, INPUT_KIND, INPUT_SIZE);
    bool is_subnormal = INPUT_SIZE == 8 && fabs(x) < 0x1p-1022;
    u64 magnitude = f64_to_bits(is_subnormal ? fabs(x) * 0x1p64 : fabs(x));
    double factor = f64_from_bits((magnitude & (((u64)1 << 52) - 1)) | f64_to_bits(1.0));
    Ball before = state->product.mantissa, after = two_product(before.high, factor);
    after.low = fma(before.low, factor, after.low);
    after.error = fma(before.error, factor, before.low != 0.0 && factor != 1.0 ? fabs(after.low) * 0x1p-53 : 0.0);
    double exponent = state->product.exponent + ((int)(magnitude >> 52) - (is_subnormal ? 1023 + 64 : 1023));
    state->product = rescaled(normalized(after), exponent, state->product.sign * (x != 0.0 && is_finite(x) ? copysign(1.0, x) : x));
}

INLINE State join(State a, State b) {
    State state = {a.count + b.count, scaled_product(a.product, b.product)};
    return state;
}

INLINE Outcome finish(State state, const Job* job) { return round_scaled(state.product); }
