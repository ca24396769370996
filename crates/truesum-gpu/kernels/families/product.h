typedef Scaled State;

INLINE State empty_state() { return rescaled(exactly(1.0), 0.0, 1.0); }

INLINE State merge(State a, State b) { return scaled_product(a, b); }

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

INLINE Outcome finish(State state, double count, double origin, const Job* job) { return round_scaled(state); }
