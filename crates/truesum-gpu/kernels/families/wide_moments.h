// The first sum is of the squares, and the second of the elements, each less the pivot or times the scale.

INLINE Ball deviation(Bits x, double origin) {
#if INPUT_KIND < KIND_FLOAT && INPUT_SIZE == 8
    double upper = (INPUT_KIND == KIND_SIGNED ? (double)(i32)(x >> 32) : (double)(u32)(x >> 32)) * 0x1p32;
    double pivot_upper = floor(origin * 0x1p-32) * 0x1p32;
    return two_sum(upper - pivot_upper, (double)(u32)x - (origin - pivot_upper));
#else
    return SCALED ? exactly(to_f64(x, INPUT) * origin) : two_sum(to_f64(x, INPUT), -origin);
#endif
}

INLINE State tile_state(const Tile* tile, double origin) {
    Ball sum = exactly(0.0), squares = exactly(0.0);
    u64 lost_bits = 0;
    EACH_ELEMENT(e) {
        Ball d = IS_KEPT(tile, e) ? deviation(tile->x[e], origin) : exactly(0.0);
        Ball square = two_product(d.high, d.high);
        Ball next_sum = MOMENTS ? two_sum(sum.high, d.high) : sum, next_squares = two_sum(squares.high, square.high);
        if (MOMENTS) sum = ball(next_sum.high, sum.low + (next_sum.low + d.low), 0.0);
        squares = ball(next_squares.high, squares.low + (next_squares.low + fma(d.high + d.high, d.low, square.low)), 0.0);
        lost_bits |= f64_to_bits(d.low) | f64_to_bits(square.low) | f64_to_bits(next_sum.low) | f64_to_bits(next_squares.low);
        if (square.high < BALL_TINY && IS_KEPT(tile, e)) lost_bits |= SCALED ? (u64)tile->x[e] : f64_to_bits(d.high);
    }
    if (lost_bits << 1) squares.error = squares.high * (3 * (TILE + 8) * (TILE + 8) * 0x1p-106) + BALL_UNDERFLOW;
    return pair(guarded_sum(squares, tile), sum);
}

INLINE Outcome finish(State state, double count, double origin, const Job* job) {
    Ball squares = state.first, sum = state.second;
    if (are_too_few(count, job)) return encoded(NOT_A_NUMBER);
    if (!is_finite(squares.high)) return encoded(MOMENTS ? NOT_A_NUMBER : squares.high);
    bool is_element = origin != 0.0 && (INPUT_KIND >= KIND_FLOAT || fabs(origin) < 0x1p53);
    if (MOMENTS && HAS_ROOT && job->halves_a_pair && count == 2.0 && is_element) {
        return round_to_float(divided(sum, exactly(copysign(2.0, sum.high))));
    }
    if (MOMENTS) squares = plus(times(squares, exactly(count)), times(sum, ball(-sum.high, -sum.low, sum.error)));
    Ball result = ratio_of(squares, sum, count, job);
    if (SCALED && origin != 1.0) {
        double inverse = f64_from_bits(((u64)2046 << 52) - f64_to_bits(origin));
        result = ball(result.high * inverse, result.low * inverse, result.error * inverse + BALL_UNDERFLOW);
        if (!(result.high < 0x1p1000)) result = undecidable();
    }
    return round_to_float(result);
}
