// Which two elements a quantile lies between, and the point between them. The twin of quantile.rs in truesum-exact.

#define LINEAR_METHOD 0
#define LOWER 1
#define HIGHER 2
#define NEAREST 3

typedef struct {
    u64 below;
    double high, low, whole;
} Rank;

INLINE bool is_between(Rank rank) { return rank.high != -rank.low; }

INLINE Rank middle_of(u64 count) {
    Rank rank = {(count - 1) / 2, count % 2 ? 0.0 : 0.5, 0.0, 1.0};
    return rank;
}

INLINE Rank rank_of(const Job* job, const GLOBAL u8* scratch, u64 fraction, u64 count) {
    double q = ((const GLOBAL double*)(scratch + job->fractions))[fraction], whole = job->whole, last = (double)(count - 1);
    if (job->method != LINEAR_METHOD) {
        double index = last * (q / whole), below = job->method == HIGHER ? ceil(index) : job->method == NEAREST ? rint(index) : floor(index);
        Rank rank = {(u64)below, job->method > NEAREST && below != index ? 0.5 : 0.0, 0.0, 1.0};
        return rank;
    }
    Ball index = two_product(q, last);
    double below = floor(index.high / whole);
    while (fma(-whole, below, index.high) < -index.low) below -= 1.0;
    while (below < last && fma(-whole, below + 1.0, index.high) >= -index.low) below += 1.0;
    Rank rank = {(u64)below, fma(-whole, below, index.high), index.low, whole};
    return rank;
}

// The job's operation is a weighted mean, and this is one of five terms: `whole` times the lower, and each share of both.
INLINE void interpolate_exactly(const Job* given, GLOBAL u8* to, Rank rank, Key lower, Key upper) {
    ExactJob own = given->exact, *job = &own;
    specialise(job);
    Totals totals;
    open_totals(&totals);
    totals.count = 1;
    ROLLED for (int round = SURVEYING; round <= ADDING; round++) {
        if (round == ADDING) make_room(job, &totals);
        ROLLED for (int at = 0; at < 5; at++) {
            double share = at % 2 ? rank.high : rank.low, weight = at == 0 ? rank.whole : at <= 2 ? -share : share;
            EACH_SUM(sum) {
                Term term = term_of_sum(job, sum, lane_of(at <= 2 ? lower : upper, job->input), f64_to_bits(weight));
                ROLLED for (u32 digit = 0; digit < term.digits; digit++) {
                    i64 amount = digit_of(term, digit);
                    take_word(job, &totals, round, slot_of(sum, term) + DIGIT * digit, term.is_negative ? -amount : amount);
                }
            }
        }
    }
    store_finished(job, to, &totals);
}

// Takes the keys at a rank's two indices.
INLINE void store_quantile(const Job* job, GLOBAL u8* to, Rank rank, Key lower_key, Key upper_key) {
    Key lower = unordered(lower_key), upper = unordered(upper_key);
    Outcome result = outcome(picked(lower), true);
    if (OUTPUT_IS_FLOAT && is_between(rank) && lower != upper) {
        double a = to_f64(lower, INPUT_KIND, INPUT_SIZE), b = to_f64(upper, INPUT_KIND, INPUT_SIZE);
        Ball rest = plus_number(ball(-rank.high, -rank.low, 0.0), rank.whole);
        Ball sum = plus(times(exactly(a), rest), times(exactly(b), ball(rank.high, rank.low, 0.0)));
        result = round_to_float(rank.whole == 1.0 ? sum : divided(sum, exactly(rank.whole)));
        result.decided &= fabs(a) + fabs(b) < BALL_HUGE;
        if (INPUT_KIND >= KIND_FLOAT && !(is_finite(a) && is_finite(b))) result = encoded(a + b);
        if (!result.decided) interpolate_exactly(job, to, rank, lower, upper);
    }
    if (result.decided) store_bits(to, result.bits, OUTPUT_SIZE);
}

INLINE void store_nan(GLOBAL u8* to) { store_bits(to, encoded(NOT_A_NUMBER).bits, OUTPUT_SIZE); }
