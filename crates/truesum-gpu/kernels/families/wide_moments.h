// The first sum is of the squares, and the second of the elements, each less the pivot.

INLINE State tile_state(const Tile* tile, double pivot) {
    Ball sum = exactly(0.0), squares = exactly(0.0);
    u64 lost_bits = 0;
    EACH_ELEMENT(e) {
        Ball d = two_sum(IS_KEPT(tile, e) ? to_f64(tile->x[e], INPUT) : pivot, -pivot);
        Ball square = two_product(d.high, d.high);
        Ball next_sum = two_sum(sum.high, d.high), next_squares = two_sum(squares.high, square.high);
        sum = ball(next_sum.high, sum.low + (next_sum.low + d.low), 0.0);
        squares = ball(next_squares.high, squares.low + (next_squares.low + fma(d.high + d.high, d.low, square.low)), 0.0);
        lost_bits |= f64_to_bits(d.low) | f64_to_bits(square.low) | f64_to_bits(next_sum.low) | f64_to_bits(next_squares.low);
        if (square.high < BALL_TINY) lost_bits |= f64_to_bits(d.high);
    }
    if (lost_bits << 1) squares.error = squares.high * (3 * (TILE + 8) * (TILE + 8) * 0x1p-106) + BALL_UNDERFLOW;
    return pair(guarded(squares, squares.high != squares.high), sum);
}

INLINE Outcome finish(State state, double count, double pivot, const Job* job) {
    Ball squares = state.first, sum = state.second;
    if (squares.high != squares.high || are_too_few(count, job)) return encoded(NOT_A_NUMBER);
    if (MOMENTS && HAS_ROOT && job->halves_a_pair && count == 2.0 && pivot != 0.0) {
        return round_to_float(divided(sum, exactly(copysign(2.0, sum.high))));
    }
    if (MOMENTS) squares = plus(times(squares, exactly(count)), times(sum, ball(-sum.high, -sum.low, sum.error)));
    return round_to_float(ratio_of(squares, sum, count, job));
}
