// The first sum is of the products, and the second of an average's weights.

INLINE State tile_state(const Tile* tile, double origin) {
    Ball products = exactly(0.0), weights = exactly(0.0);
    EACH_ELEMENT(e) {
        double x = IS_KEPT(tile, e) ? to_f64(tile->x[e], INPUT) : 0.0;
        double y = IS_KEPT(tile, e) ? to_f64(tile->y[e], SECOND) : 0.0;
        Ball product = two_product(x, y);
        if (fabs(product.high) < BALL_TINY && x != 0.0 && y != 0.0) product.error = BALL_UNDERFLOW;
        products = NARROW ? plus_roughly(products, product.high) : plus(products, product);
        if (WEIGHTED) weights = NARROW ? plus_roughly(weights, y) : plus_number(weights, y);
    }
    return NARROW ? pair(products, weights) : pair(guarded_sum(products, tile), is_moderate(weights) ? weights : undecidable());
}

INLINE Outcome finish(State state, double count, double origin, const Job* job) {
    if (!WEIGHTED && DIVISORS == 0 && !HAS_ROOT) return round_total(state.first);
    Ball weights = normalized(state.second);
    bool is_weighted = !WEIGHTED || fabs(weights.high) > weights.error * 2.0;
    if (are_too_few(count, job) || !is_finite(state.second.high)) return encoded(NOT_A_NUMBER);
    if (is_weighted && !is_finite(state.first.high)) return encoded(weights.high < 0.0 ? -state.first.high : state.first.high);
    return round_to_float(ratio_of(state.first, state.second, count, job));
}
