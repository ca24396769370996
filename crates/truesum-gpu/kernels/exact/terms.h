// What an element adds to a superaccumulator. The twin of terms.rs and of the stored keys in truesum-exact.

#define UNITS (LINEAR_UNITS - LINEAR_DIGITS)
#define ONLY_SKIPPED 1
#define NAN_KEY (~(u64)0)

#define LINEAR 0
#define QUADRATIC 1
#define SPECIALS_OF(sum) ((sum) == LINEAR ? LINEAR_SPECIALS : QUADRATIC_SPECIALS)
#define DIGITS_OF(sum) ((sum) == LINEAR ? LINEAR_DIGITS : QUADRATIC_DIGITS)
#define END_OF(sum) ((sum) == LINEAR ? QUADRATIC_DIGITS : SLOTS)
#define UNITS_OF(sum) ((sum) == LINEAR ? LINEAR_UNITS : QUADRATIC_UNITS)
#define HAS_SUM(sum) ((sum) == LINEAR ? OP(HAS_LINEAR) : OP(HAS_QUADRATIC))

INLINE u64 in_order(u64 bits) { return bits ^ (u64)((i64)bits >> 63) >> 1; }

INLINE u64 key_of(const ExactJob* job, u64 lane) {
    if (is_nan_lane(lane, job->input)) return job->skips_nan ? ONLY_SKIPPED : NAN_KEY;
    return (is_long(job->input) ? lane : in_order(lane)) ^ job->flip;
}

INLINE u64 lane_of_key(const ExactJob* job, u64 key) {
    if (is_long(job->input)) return key ^ job->flip;
    return key <= ONLY_SKIPPED || key == NAN_KEY ? f64_to_bits(NOT_A_NUMBER) : in_order(key ^ job->flip);
}

// A magnitude of so many digits, times the power of the plane that is `place` above its sum's first.
typedef struct {
    u64 low, high;
    u32 place, digits;
    bool is_negative, is_special, is_nan;
} Term;

INLINE Term term_of(u64 lane, Type type) {
    bool is_negative = (i64)lane < 0 && type.kind != KIND_UNSIGNED;
    if (is_long(type)) {
        Term whole = {is_negative ? 0 - lane : lane, 0, UNITS, 2, is_negative, false, false};
        return whole;
    }
    // A float with 24 bits makes one digit, below 2^31; one with 53 makes two.
    bool is_narrow = type.size <= 2 || (type.size == 4 && type.kind == KIND_FLOAT);
    u32 field = (u32)(lane >> 52) & 0x7ff, zeros = is_narrow ? 29 : 0, bit = max(field, 1u) + zeros + 8 * UNITS - 1075;
    u64 mantissa = (lane & (((u64)1 << 52) - 1)) | (u64)(field != 0) << 52;
    Term real = {mantissa >> zeros << bit % 8, 0, bit / 8, is_narrow ? 1u : 2u, is_negative, field == 0x7ff, is_nan_lane(lane, type)};
    return real;
}

// What the lanes of an element, and of the second array's, add to one sum.
INLINE Term term_of_sum(const ExactJob* job, int sum, u64 x, u64 y) {
    Type truth = {KIND_BOOL, 1}, real = {KIND_FLOAT, 8}, type = job->input;
    if (!PLAIN && OP(EXPONENTIALS)) x = f64_to_bits(reproducible_exp(nearest_of(x, type) - nearest_of(y, type))), type = real;
    if (OP(NONZEROS)) x = (is_long(type) ? x : x << 1) != 0 ? f64_to_bits(1.0) : 0, type = truth;
    Term a = term_of(x, type), b = !PLAIN && OP(IS_PAIRED) ? term_of(y, job->second) : a;
    if (sum == LINEAR) {
        b.is_negative &= !OP(MAGNITUDES);
        return b;
    }
    bool is_special = a.is_special || b.is_special;
    Term product = {a.low * b.low, multiply_high(a.low, b.low), a.place + b.place, a.digits + b.digits, a.is_negative != b.is_negative,
                    is_special, a.is_nan || b.is_nan || (is_special && (a.low == 0 || b.low == 0))};
    return product;
}

#define EACH_SUM(sum) UNROLL for (int sum = LINEAR; sum <= QUADRATIC; sum++) if (HAS_SUM(sum))

INLINE u32 digit_of(Term term, u32 digit) { return (u32)((digit < 2 ? term.low : term.high) >> 32 * (digit % 2)); }

INLINE u32 slot_of(int sum, Term term) {
    return term.is_special ? SPECIALS_OF(sum) + (term.is_nan ? 0 : 1 + term.is_negative) : DIGITS_OF(sum) + term.place;
}
