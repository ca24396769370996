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
        state.sum += d;
        state.squares = fma(d, d, state.squares);
    }
    state.squares_error = state.squares * (3 * (TILE + 3) * 0x1p-53);
    return state;
}

INLINE Outcome finish(State state, double count, double pivot, const Job* job) {
#if OP_norm2
    if (!is_finite(state.squares)) return encoded(state.squares);
    double value = state.squares, error = state.squares_error;
#else
    if (!is_finite(state.squares) || count <= job->ddof) return encoded(NOT_A_NUMBER);
    double whole = count * state.squares, scale = MASKED ? 1.0 / (count * (count - job->ddof)) : job->scale;
    double inherited = count * state.squares_error + (fabs(state.sum) * 2.0 + state.sum_error) * state.sum_error;
    double value = (whole - state.sum * state.sum) * scale, error = (inherited + whole * 0x1p-49) * scale;
#endif
    double below = fma(error, -2.0, value), above = fma(error, 2.0, value);
#if !OP_var
    below = sqrt(below), above = sqrt(above);
#endif
    return encoded_if(below, encoded(below).bits == encoded(above).bits);
}
