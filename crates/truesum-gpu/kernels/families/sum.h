typedef Ball State;

INLINE State empty_state() { return exactly(0.0); }
INLINE State merge(State a, State b) { return plus(a, b); }

#define TILE_BITS (TILE > 16 ? 5 : TILE > 8 ? 4 : TILE > 4 ? 3 : 2)

#if NONZEROS

INLINE State tile_state(const Tile* tile, double origin) {
    int count = 0;
    EACH_ELEMENT(e) count += is_nonzero(term(tile, e), INPUT);
    return exactly((double)count);
}

#elif INPUT_KIND < KIND_FLOAT

INLINE State tile_state(const Tile* tile, double origin) {
    i32 small = 0;
    i64 upper = 0, lower = 0;
    EACH_ELEMENT(e) {
        i64 x = to_integer(term(tile, e), INPUT);
        bool is_signed = INPUT_KIND == KIND_SIGNED;
#if MAGNITUDES
        if (is_signed && x < 0) x = (i64)(0 - (u64)x);
        is_signed = false;
#endif
        small += INPUT_SIZE <= 2 ? (i32)x : 0;
        upper += is_signed ? x >> 32 : (i64)((u64)x >> 32);
        lower += INPUT_SIZE == 8 ? x & 0xffffffff : x;
    }
    if (INPUT_SIZE <= 2) return exactly((double)small);
    return INPUT_SIZE == 4 ? exactly((double)lower) : two_sum((double)upper * 0x1p32, (double)lower);
}

#elif INPUT_SIZE == 8

INLINE State tile_state(const Tile* tile, double origin) {
    // Adding zero makes a sum of negative zeros +0.
    Ball sum = two_sum(f64_from_bits(term(tile, 0)) + 0.0, f64_from_bits(term(tile, 1)));
    UNROLL for (int e = 2; e < TILE; e++) sum = plus_number(sum, f64_from_bits(term(tile, e)));
    return guarded_sum(sum, tile);
}

#else

// Elements whose exponents differ by no more than this have an exact f64 sum. f16 has no wider span.
#define EXACT_SPAN (53 - precision_of(INPUT) - TILE_BITS)

// The same for the two f32 sums below.
#define SPLIT_SPAN (47 - 2 * TILE_BITS - precision_of(INPUT))

INLINE State tile_state(const Tile* tile, double origin) {
    int highest, lowest;
    exponents(tile, &highest, &lowest);
#if SPARES_F64
    // With every element below 2^(h + 1), `high` starts halfway through the binade of E = h + TILE_BITS + 2 and stays in it, so
    // each step and each rest is an exact difference. The rests are at most 2^(E - 24) each, and multiples of the least element's
    // last place, so their sum fits 24 bits if span + 2 TILE_BITS + precision <= 47.
    if (highest - lowest <= SPLIT_SPAN && highest < 252 - TILE_BITS) {
        float start = f32_from_bits((u32)(highest + TILE_BITS + 2) << 23 | 1u << 22), high = start, low = 0.0f;
        EACH_ELEMENT(e) {
            float x = to_f32(term(tile, e), INPUT), next = high + x;
            low += x - (next - high), high = next;
        }
        return exactly((double)(high - start) + (double)low);
    }
#endif
    int cut = highest - EXACT_SPAN;
    if (precision_of(INPUT) == 11 || cut <= lowest) {
        double sum = 0.0;
        EACH_ELEMENT(e) sum += to_f64(term(tile, e), INPUT);
        return exactly(sum);
    }
    // The large elements still sum exactly. The others' TILE additions lose at most u TILE times their
    // greatest each, which is far below the large ones' last place.
    double large = 0.0, small = 0.0;
    float threshold = f32_from_bits((u32)cut << 23), greatest_small = 0.0f;
    EACH_ELEMENT(e) {
        float x = to_f32(term(tile, e), INPUT), if_small = fabs(x) < threshold ? x : 0.0f;
        large += x - if_small, small += if_small;
        greatest_small = fmax(greatest_small, fabs(if_small));
    }
    bool exact = (int)(f32_to_bits(greatest_small) >> 23) - EXACT_SPAN <= lowest;
    return ball(large, small, exact ? 0.0 : greatest_small * (TILE * TILE * 0x1p-53));
}

#endif

INLINE Outcome finish(State sum, double count, double origin, const Job* job) { return finish_total(sum, count, job); }
