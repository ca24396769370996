// The first sum is of the terms e^(x - maximum) below one, and the second counts those that are one.

INLINE State tile_state(const Tile* tile, double maximum) {
    Ball below_one = exactly(0.0);
    int ones = 0;
    EACH_ELEMENT(e) {
        double d = IS_KEPT(tile, e) ? to_nearest_f64(tile->x[e], INPUT) - maximum : -INFINITE;
        below_one = plus_number(below_one, d < 0.0 ? reproducible_exp(d) : 0.0);
        ones += d == 0.0;
    }
    return pair(below_one, exactly((double)ones));
}

INLINE Outcome finish(State state, double count, double maximum, const Job* job) {
    if (count == 0.0) return encoded(-INFINITE);
    if (!is_finite(maximum)) return encoded(maximum);
    double rest;
    bool decided = round_to_f64(plus(state.first, plus_number(state.second, -1.0)), &rest);
    return encoded_if(maximum + reproducible_log_1p(rest), decided);
}
