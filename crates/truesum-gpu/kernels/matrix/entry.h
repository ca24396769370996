// From the estimate of an entry to its bits. The twin is truesum-matrix/src/finish.rs.

// Redoing a tile in a finer kernel costs as much as redoing one in so many of its entries singly.
#define CROWD 64
INLINE bool is_crowd(u32 undecided, u32 entries) { return undecided > min(4 + entries / CROWD, (u32)BLOCK_SIZE); }

// An infinity or a NaN is the IEEE sum of those among the products, if its error is finite.
INLINE Ball joined(Ball a, Ball b) {
    Ball sum = plus(a, b);
    return ball(sum.high, is_finite(sum.high) ? sum.low : 0.0, is_finite(sum.high) ? sum.error : a.error + b.error);
}

// Rounding is monotonic, so equal ends decide all between. Forming an end loses at most u of it, and the bound's own roundings
// are far below 2^-20 of it. `round_to_float` would leave twice as many entries undecided.
INLINE Outcome round_by_ends(Ball a) {
    double reach = HAS_BIAS || SPLIT ? a.error + fabs(a.low) : a.error;
    // A bias or another split may have made it infinite, and left it an error.
    bool has_width = (reach != 0.0) & (!(HAS_BIAS || SPLIT) || is_finite(a.high));
    reach = has_width ? fma(fabs(a.high), 0x1p-52, reach * (1.0 + 0x1p-20)) : 0.0;
    u64 bits = encoded(a.high - reach).bits;
    return outcome(bits, (bits == encoded(a.high + reach).bits) & (a.error < INFINITE));
}

// Stores an entry, or else the sign that it is undecided. Returns whether it is undecided. One that is not inside the matrix goes
// through the same steps, since a branch would keep a thread's entries from overlapping.
INLINE bool store_entry(const GLOBAL u8* bias, GLOBAL u8* out, Offsets at, bool is_inside, Ball sum, bool is_rough) {
    if (HAS_BIAS) sum = joined(sum, exactly(to_f64(is_inside ? load_bits(bias + at.mask, BIAS_SIZE) : 0, BIAS_KIND, BIAS_SIZE)));
    Outcome result = is_rough && OUTPUT_IS_FLOAT ? round_by_ends(sum) : round_total(sum);
    // A long integer may have been read as infinity.
    if ((HAS_LONG_INTEGERS || !is_rough) && !is_finite(sum.high)) result = encoded_if(sum.high, !HAS_LONG_INTEGERS && sum.error < INFINITE);
    if (!OUTPUT_IS_FLOAT) result.decided &= result.bits != undecided_bits(OUTPUT_SIZE);
    if (is_inside) store_bits(out + at.out, result.decided ? result.bits : undecided_bits(OUTPUT_SIZE), OUTPUT_SIZE);
    return is_inside & !result.decided;
}

// The same for a fine sum, which tells `settle` too.
INLINE bool finish_entry(const Job* job, const GLOBAL u8* bias, GLOBAL u8* out, GLOBAL u8* scratch, Offsets at, Ball sum) {
    bool is_left = store_entry(bias, out, at, true, sum, false);
    if (is_left) mark_undecided(job, scratch, at.out / OUTPUT_SIZE);
    return is_left;
}

INLINE bool is_undecided(const GLOBAL u8* out, Offsets at) { return load_bits(out + at.out, OUTPUT_SIZE) == undecided_bits(OUTPUT_SIZE); }

// A sum with room to cancel: its leading f64, which alone may be an infinity or a NaN, and a ball for the rest.
typedef struct {
    double top;
    Ball rest;
} Sum;

INLINE Sum sum_of(double top, Ball rest) {
    Sum made = {top, rest};
    return made;
}

INLINE Ball ball_of(Sum sum) { return joined(exactly(sum.top), sum.rest); }

// What a split of the depth leaves for `merge`.
#if ROUGH
typedef struct __attribute__((aligned(16))) {
    double top, error;
} Partial;
#define SUM_OF_PARTIAL(partial) sum_of((partial).top, ball(0.0, 0.0, (partial).error))
#else
typedef Sum Partial;
#define SUM_OF_PARTIAL(partial) (partial)
#endif

// Here entries are counted down the columns, which in a product that is split are mostly the long side.
#define PARTIAL(split, entry) ((GLOBAL Partial*)(scratch + job->partials))[(split) * job->entries + (entry)]
#define PARTIAL_IN(tile, row, column) PARTIAL((tile).split, (tile).first_entry + (column) * job->rows.len + (row))

INLINE u32 upper_half(double x) { return (u32)(f64_to_bits(x) >> 32); }
// The upper half of an f64 has the order of an f32, whose comparisons spare the f64 unit. It ignores infinities and NaNs.
INLINE float raised(float peak, double x) { return fmax(peak, fabs(f32_from_bits(upper_half(x)))); }
// More than every magnitude that has this upper half.
INLINE double above(u32 upper) { return f64_from_bits((u64)(upper + 1) << 32); }

// A sum that starts here keeps its exponent, if it moves by at most `norms`.
INLINE double offset_for(double norms) {
    return f64_from_bits(f64_to_bits(fmin(fmax(norms, BALL_TINY), BALL_HUGE)) >> 52 << 52) * 12.0;
}
