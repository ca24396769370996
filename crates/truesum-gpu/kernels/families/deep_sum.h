// The second pass of a float sum. Each level holds exactly what the one above lost in rounding, and what
// the last one loses is measured, so no bound is needed. A level gains some 45 bits.

#define LEVELS (INPUT_SIZE == 8 ? 7 : 6)
#define ADDS_IN_PLACE

// If an element is not finite, level 0 is the IEEE result of those that are not. An element so large that
// a level could overflow is left out, and makes the error infinite.
typedef struct {
    double levels[LEVELS], error;
} State;

INLINE State empty_state() {
    State empty = {{0.0}, 0.0};
    return empty;
}

INLINE void pour(State* sum, double x, int from) {
    UNROLL for (int level = from; level < LEVELS; level++) {
        Ball added = two_sum(sum->levels[level], x);
        sum->levels[level] = added.high, x = added.low;
    }
    sum->error += fabs(x);
}

INLINE void add_tile(State* sum, const Tile* tile) {
    EACH_ELEMENT(e) {
        double x = to_f64(term(tile, e), INPUT);
        if (INPUT_SIZE == 8 && fabs(x) >= BALL_HUGE && is_finite(x)) x = 0.0, sum->error = INFINITE;
        pour(sum, x, 0);
    }
}

INLINE State merge(State a, State b) {
    UNROLL for (int level = 0; level < LEVELS; level++) pour(&a, b.levels[level], level);
    a.error += b.error;
    return a;
}

INLINE Outcome finish(State sum, double count, double origin, const Job* job) {
    double* levels = sum.levels;
    if (!is_finite(levels[0])) return finish_total(exactly(levels[0]), count, job);
    // Levels may cancel each other. Each sweep keeps the total, and moves its leading bits to the front.
    ROLLED for (int sweep = 0; sweep < LEVELS + 2; sweep++) {
        UNROLL for (int level = LEVELS - 1; level > 0; level--) {
            Ball added = two_sum(levels[level - 1], levels[level]);
            levels[level - 1] = added.high, levels[level] = added.low;
        }
    }
    UNROLL for (int level = 3; level < LEVELS; level++) sum.error += fabs(levels[level]);
    return finish_total(guarded(off_ties(levels[0], levels[1], levels[2], sum.error, count), false), count, job);
}
