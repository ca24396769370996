// A tile is a few steps of one thread's segment. A plain sum of narrow floats can nearly always take one whole, with no branch.

#if INPUT_SIZE == 8 || (OUTPUT_SIZE == 8 && !ONLY_TOTALS)
typedef u64 Staged;
#define STEPS (SHORT_SERIES ? SHORT_SERIES : 16)
#else
typedef u32 Staged;
#define STEPS (SHORT_SERIES ? SHORT_SERIES : 32)
#endif

#ifdef IS_FLOAT_SUM
#define TAKES_TILES (INPUT_KIND >= KIND_FLOAT && INPUT_SIZE <= 4 && (ONLY_TOTALS || (DIVISORS == 0 && OUTPUT_SIZE <= 4)))
#else
#define TAKES_TILES 0
#endif

// Adds the elements at some steps to a tidy state, and unless ONLY_TOTALS replaces each by its entry. If it returns false, the state is as
// it was, and the tile is spoilt.
//
// Up to 2^5 elements of 24 bits, whose exponents span at most 24, have exact partial sums p in f64. An entry is (high + p) + low. Either
// that first sum is exact, or by Sterbenz's lemma it is at least half of `high`, so that `low` is within its last place. The two roundings
// then lose at most 1.5 units in the entry's last place, and the state's error is at most one more if the entry is above 2^53 times it. So
// an entry that is over 8 units from a tie rounds as the true one does. A tie itself is decided only where nothing at all was rounded.
INLINE bool take_tile(State* state, LOCAL Staged* tile, i32 from, i32 to) {
#if TAKES_TILES
    Ball before = state->sum;
    double partial = 0.0;
    // These are magnitudes, shifted to the top of a word. A zero element wraps around, and so is never the least.
    u32 greatest = 0, least = ~0u, least_entry = ~0u, nearest_tie = ~0u, count = 0;
    UNROLL_BY_FOUR for (i32 at = from; at < to; at++) {
        bool is_skipped = SKIP_NAN && is_nan(tile[at], INPUT_KIND, INPUT_SIZE);
        float x = is_skipped ? 0.0f : to_f32(tile[at], INPUT_KIND, INPUT_SIZE);
        greatest = max(greatest, f32_to_bits(x) << 1), least = min(least, (f32_to_bits(x) << 1) - 1);
        partial += (double)x, count += !is_skipped;
        if (ONLY_TOTALS) continue;
        double entry = (before.high + partial) + before.low;
        u32 dropped = (u32)(f64_to_bits(entry) << (11 + precision_of(OUTPUT_KIND, OUTPUT_SIZE)) >> 32);
        nearest_tie = min(nearest_tie, dropped - (0x80000000u - 64)), least_entry = min(least_entry, (u32)(f64_to_bits(entry) >> 32) << 1);
        tile[at] = OUTPUT_SIZE == 4 ? f32_to_bits((float)entry) : (Staged)encoded(entry).bits;
    }
    i32 top = (i32)(greatest >> 24) - 127, bottom = (i32)(least >> 24) - 127;
    if (top - bottom > 24 || top == 128 || !is_finite(before.high)) return false;

    double smallest = fmax(before.error * 0x1p53, two_to(1 - exponent_bias(OUTPUT_KIND, OUTPUT_SIZE)));
    bool is_clear = nearest_tie > 128 && least_entry > (u32)(f64_to_bits(smallest) >> 32) << 1;
    if (!ONLY_TOTALS && !is_clear) {
        // Every sum is below 2^(peak + 2), so it is exact if all its terms are multiples of 2^(peak - 50).
        i32 peak = max(top + 5, (i32)(f64_to_bits(before.high) >> 52 & 0x7ff) - 1023);
        double rounder = two_to(peak - 50) * ROUNDER;
        if (before.low != 0.0 || before.error != 0.0 || bottom - 23 < peak - 50 || (before.high + rounder) - rounder != before.high) return false;
    }
    state->sum = plus_number(before, partial), state->count += count;
#endif
    return TAKES_TILES;
}
