typedef struct {
    Ball mantissa;
    double exponent, sign;
} State;

// Moves the exponent out of a mantissa that is at least one.
INLINE State rescaled(Ball mantissa, double exponent, double sign) {
    int moved = (int)(f64_to_bits(mantissa.high) >> 52) - 1023;
    double scale = two_to(-moved);
    State state = {ball(mantissa.high * scale, mantissa.low * scale, mantissa.error * scale), exponent + moved, sign};
    return state;
}

INLINE State empty_state() { return rescaled(exactly(1.0), 0.0, 1.0); }

INLINE State merge(State a, State b) {
    return rescaled(times(a.mantissa, b.mantissa), a.exponent + b.exponent, a.sign * b.sign);
}

INLINE State tile_state(const Tile* tile, double origin) {
    double high = 1.0, low = 0.0, sign = 1.0;
    int exponent = 0;
    bool rounded = false;
    EACH_ELEMENT(e) {
        double x = IS_KEPT(tile, e) ? to_f64(tile->x[e], INPUT) : 1.0;
        bool subnormal = INPUT_SIZE == 8 && fabs(x) < 0x1p-1022;
        u64 bits = f64_to_bits(subnormal ? fabs(x) * 0x1p64 : fabs(x));
        exponent += (int)(bits >> 52) - (subnormal ? 1023 + 64 : 1023);
        sign *= x != 0.0 && is_finite(x) ? copysign(1.0, x) : x;

        double mantissa = f64_from_bits((bits & (((u64)1 << 52) - 1)) | f64_to_bits(1.0));
        Ball product = two_product(high, mantissa);
        rounded |= low != 0.0;
        high = product.high, low = fma(low, mantissa, product.low);
    }
    return rescaled(ball(high, low, rounded ? high * (TILE * TILE * 0x1p-106) : 0.0), (double)exponent, sign);
}

INLINE Outcome finish(State state, double count, double origin, const Job* job) {
    if (fabs(state.sign) != 1.0) {
        return INPUT_KIND >= KIND_FLOAT ? encoded(state.sign) : outcome(0, state.sign == 0.0);
    }
    int exponent = (int)fmin(fmax(state.exponent, -1100.0), 1100.0);
    if (OUTPUT_IS_FLOAT && OUTPUT_SIZE == 8) {
        double value;
        if (exponent < -1022) {
            double scale = two_to(exponent + 1022);
            Ball scaled = ball(state.mantissa.high * scale, state.mantissa.low * scale, state.mantissa.error * scale);
            bool decided = round_to_f64(plus_number(scaled, 1.0), &value);
            return encoded_if(state.sign * ((value - 1.0) * 0x1p-1022), decided && value < 2.0);
        }
        bool decided = round_to_f64(state.mantissa, &value) && (exponent > -1022 || value > 1.0);
        return encoded_if(state.sign * value * two_to(exponent / 2) * two_to(exponent - exponent / 2), decided);
    }
    double scale = two_to(min(max(exponent, -300), 300));
    Ball mantissa = state.mantissa;
    Ball scaled = ball(mantissa.high * scale * state.sign, mantissa.low * scale * state.sign, mantissa.error * scale);
    return OUTPUT_IS_FLOAT ? round_to_float(scaled) : round_to_integer(scaled);
}
