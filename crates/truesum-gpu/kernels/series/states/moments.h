// The sums of d and d^2, where d is an element less the first that was added.

typedef struct {
    double high, low, drift;
} Compensated;

typedef struct {
    u64 count;
    double pivot, specials;
    Compensated sum, squares;
} State;

INLINE Compensated compensated(double high, double low, double drift) {
    Compensated made = {high, low, drift};
    return made;
}

INLINE Compensated of_ball(Ball a) { return compensated(a.high, a.low, fma(a.error, 0x1p51, fabs(a.low))); }
INLINE Ball ball_of(Compensated a) { return ball(a.high, a.low, a.drift == 0.0 ? 0.0 : fma(a.drift, 0x1p-51, BALL_UNDERFLOW)); }

INLINE Compensated with_term(Compensated a, Compensated term) {
    Ball high = two_sum(a.high, term.high);
    double low = a.low + (high.low + term.low);
    return compensated(high.high, low, a.drift + (fabs(low) + term.drift));
}

INLINE State empty_state() {
    State state = {0, NOT_A_NUMBER, 0.0, {0.0, 0.0, 0.0}, {0.0, 0.0, 0.0}};
    return state;
}

INLINE void add(State* state, Bits bits) {
    double x = to_f64(bits, INPUT_KIND, INPUT_SIZE);
    if (state->pivot != state->pivot) state->pivot = x;
    Ball d = two_sum(x, -state->pivot), square = two_product(d.high, d.high);
    double drift = d.high != 0.0 && square.high < BALL_TINY ? 0x1p-850 : d.low != 0.0 ? square.high * 0x1p-53 : 0.0;
    state->sum = with_term(state->sum, compensated(d.high, d.low, 0.0));
    state->squares = with_term(state->squares, compensated(square.high, fma(d.high + d.high, d.low, square.low), drift));
    state->specials = fma(x, 0x1p-60, state->specials);
}

INLINE State join(State a, State b) {
    if (b.count == 0) return a;
    double pivot = a.pivot != a.pivot ? b.pivot : a.pivot;
    Ball shift = two_sum(b.pivot, -pivot), sum = plus(ball_of(b.sum), times(shift, exactly((double)b.count)));
    Ball squares = plus(ball_of(b.squares), times(shift, plus(sum, ball_of(b.sum))));
    State state = {a.count + b.count, pivot, a.specials + b.specials, of_ball(plus(ball_of(a.sum), sum)), of_ball(plus(ball_of(a.squares), squares))};
    return state;
}

#define HAS_PIVOT 1
INLINE State sequel(State state) {
    State empty = empty_state();
    empty.pivot = state.pivot;
    return empty;
}

INLINE State with_sequel(State a, State b) {
    State state = {a.count + b.count, a.pivot, a.specials + b.specials, with_term(a.sum, b.sum), with_term(a.squares, b.squares)};
    return state;
}

INLINE Compensated tidied_sum(Compensated a) {
    Ball sum = two_sum(a.high, a.low);
    return compensated(sum.high, sum.low, a.drift + fabs(sum.low));
}

#define HAS_TIDYING 1
INLINE State tidied(State state) {
    state.sum = tidied_sum(state.sum), state.squares = tidied_sum(state.squares);
    return state;
}

INLINE Outcome finish(State state, const Job* job) {
    double count = (double)state.count;
    if (are_too_few(count, job)) return encoded(NOT_A_NUMBER);
    if (!is_finite(state.specials)) return encoded_if(NOT_A_NUMBER, INPUT_KIND >= KIND_FLOAT);
    Ball sum = ball_of(state.sum), squares = ball_of(state.squares);
    if (!is_moderate(sum) || !is_moderate(squares)) return outcome(0, false);
    // Of the pivot and one more element, the sum is their difference, exactly. Half of that is often a tie.
    if (HAS_ROOT && state.count == 2 && state.pivot == state.pivot && (2 - (HAS_DDOF ? job->ddof : 0.0)) * (1 << COUNT_DIVISORS) == 4.0) {
        return round_to_float(divided(ball(sum.high, sum.low, 0.0), exactly(copysign(2.0, sum.high))));
    }
    Ball square = times(sum, sum);
    return round_to_float(ratio_of(plus(times(squares, exactly(count)), ball(-square.high, -square.low, square.error)), sum, count, job));
}
