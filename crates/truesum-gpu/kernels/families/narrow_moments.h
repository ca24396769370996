typedef struct {
    double sum, squares, sum_error, squares_error;
} State;

INLINE State empty_state() {
    State empty = {0.0, 0.0, 0.0, 0.0};
    return empty;
}

INLINE State merge(State a, State b) {
    double sum = a.sum + b.sum, squares = a.squares + b.squares;
    State both = {sum, squares, fma(fabs(sum), 0x1p-53, a.sum_error + b.sum_error),
                  fma(squares, 0x1p-53, a.squares_error + b.squares_error)};
    return both;
}

INLINE State tile_state(const Tile* tile, double pivot) {
    State state = empty_state();
    EACH_ELEMENT(e) {
        double d = IS_KEPT(tile, e) ? to_f64(tile->x[e], INPUT) - pivot : 0.0;
        if (MOMENTS) state.sum += d;
        state.squares = fma(d, d, state.squares);
    }
    state.squares_error = state.squares * (3 * (TILE + 3) * 0x1p-53);
    return state;
}

INLINE Outcome finish(State state, double count, double pivot, const Job* job) {
    if (are_too_few(count, job) || (MOMENTS && !is_finite(state.squares))) return encoded(NOT_A_NUMBER);
    if (!is_finite(state.squares)) return encoded(state.squares);
    double whole = state.squares, value = whole, inherited = state.squares_error, scale = job->scale;
    if (MOMENTS) {
        whole *= count, value = whole - state.sum * state.sum;
        inherited = count * inherited + (fabs(state.sum) * 2.0 + state.sum_error) * state.sum_error;
    }
    if (MASKED && DIVISORS > 0) {
        double product = divisor(count, 0, job);
        UNROLL for (int factor = 1; factor < DIVISORS; factor++) product *= divisor(count, factor, job);
        scale = 1.0 / product;
    }
    double error = (inherited + whole * 0x1p-49) * scale;
    double below = fma(error, -2.0, value * scale), above = fma(error, 2.0, value * scale);
    if (HAS_ROOT) below = sqrt(below), above = sqrt(above);
    return encoded_if(below, encoded(below).bits == encoded(above).bits);
}
