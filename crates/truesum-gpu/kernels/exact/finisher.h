// From a superaccumulator to results: the one quotient, root and rounding. The twin of finisher.rs in truesum-exact.
//
// A whole number is `job->limbs` words of 32 bits, the least first. Two bits are to spare.

#define EACH_LIMB(at) ROLLED for (u32 at = 0; at < job->limbs; at++)

// A finite one is below 2^top. `leading` is its first 64 bits, and `sticky` says whether any later one is set. Past two
// more bits than a float has, the one may stand in for the other.
typedef struct {
    u64 leading;
    int top;
    bool is_negative, sticky, is_infinite, is_nan;
} Number;

INLINE Number number(bool is_negative, u64 magnitude, int exponent, bool sticky) {
    u32 zeros = leading_zeros(magnitude) % 64;
    Number made = {magnitude << zeros, exponent + 64 - (int)zeros, is_negative, sticky, false, false};
    return made;
}

INLINE Number special(bool is_negative, bool is_nan) {
    Number made = {0, 0, is_negative, false, !is_nan, is_nan};
    return made;
}

INLINE Number number_of_lane(u64 lane, Type type) {
    Term term = term_of(lane, type);
    if (term.is_special) return special(term.is_negative, term.is_nan);
    return number(term.is_negative, term.low, 8 * ((int)term.place - UNITS), false);
}

INLINE u64 float_bits(Number x, Type type) {
    int precision = precision_of(OF(type)), bias = (1 << (8 * type.size - precision - 1)) - 1, least = 2 - bias - precision;
    u64 sign = (u64)x.is_negative << (8 * type.size - 1), infinity = (u64)(2 * bias + 1) << (precision - 1);
    if (x.is_nan) return infinity | (u64)1 << (precision - 2);
    if (!x.is_infinite && (x.leading == 0 || x.top < least)) return sign;
    if (x.is_infinite || x.top > bias + 1) return sign | infinity;
    int unit = max(least, x.top - precision), kept = x.top - unit;
    u64 halves = x.leading >> (63 - kept);
    bool rounds_up = x.sticky || x.leading << 1 << kept != 0 || (halves & 2) != 0;
    // The hidden bit, or a carry out of the significand, adds into the exponent field.
    return sign | (((u64)(unit - least) << (precision - 1)) + (halves >> 1) + (halves & rounds_up));
}

// Stores a number in the output's type, and returns whether that holds it. For an integer type it is whole, and zero is
// stored for one that does not fit.
INLINE bool store_number(const ExactJob* job, GLOBAL u8* to, Number x) {
    u64 magnitude = x.leading == 0 ? 0 : x.leading >> ((64 - x.top) & 63), greatest = ~(u64)0 >> (64 - 8 * job->output.size);
    bool is_float = job->output.kind >= KIND_FLOAT;
    bool fits = x.top <= 64 && (job->output.kind == KIND_SIGNED ? magnitude <= greatest / 2 + x.is_negative : magnitude <= greatest && !x.is_negative);
    store_bits(to, is_float ? float_bits(x, job->output) : !fits ? 0 : x.is_negative ? 0 - magnitude : magnitude, job->output.size);
    return is_float || x.leading == 0 || fits;
}

// Adds `word * 2^bit`, in two's complement.
INLINE void add_at(const ExactJob* job, u32* whole, i64 word, u32 bit) {
    i64 carried = (i64)(u32)word << bit % 32, high = (word >> 32) * ((i64)1 << bit % 32);
    ROLLED for (u32 at = bit / 32; at < job->limbs; at++) {
        carried += whole[at];
        whole[at] = (u32)carried;
        carried = (carried >> 32) + high, high = 0;
    }
}

// Takes away `b * factor * 2^(32 shift)`.
INLINE void subtract(const ExactJob* job, u32* a, const u32* b, u32 factor, u32 shift) {
    u64 owed = 0;
    ROLLED for (u32 at = shift; at < job->limbs; at++) {
        owed += (u64)b[at - shift] * factor;
        u32 before = a[at];
        a[at] -= (u32)owed;
        owed = (owed >> 32) + (a[at] > before);
    }
}

// The factor is at most 2^53.
INLINE void multiply(const ExactJob* job, u32* whole, u64 factor) {
    u64 carried = 0;
    EACH_LIMB(at) {
        u64 low = (u64)whole[at] * (u32)factor + (u32)carried;
        carried = (carried >> 32) + (low >> 32) + whole[at] * (factor >> 32);
        whole[at] = (u32)low;
    }
}

INLINE int bit_length(const ExactJob* job, const u32* whole) {
    int length = 0;
    EACH_LIMB(at) if (whole[at] != 0) length = 32 * at + 64 - leading_zeros(whole[at]);
    return length;
}

INLINE void shift_left(const ExactJob* job, u32* whole, u32 bits) {
    ROLLED for (u32 at = job->limbs; at-- > 0;) {
        u64 high = at >= bits / 32 ? whole[at - bits / 32] : 0, low = at > bits / 32 ? whole[at - bits / 32 - 1] : 0;
        whole[at] = (u32)((high << 32 | low) << bits % 32 >> 32);
    }
}

// What one output's elements come to. Its words are taken in two rounds, and the first finds how far they reach.
typedef struct {
    // `key` is an extremum's, or the lane of a maximum that is the pivot.
    u64 count, key;
    // A bit for each slot of NaNs or infinities that has any.
    u32 specials;
    // Each sum is `whole * 2^least`, in two's complement, and is below 2^top.
    int least[2], top[2];
    u32 whole[2][LIMBS];
} Totals;

#define SURVEYING 0
#define ADDING 1
#define FAR 9999

INLINE void open_totals(Totals* totals) {
    totals->count = totals->key = totals->specials = 0;
    totals->least[LINEAR] = totals->least[QUADRATIC] = FAR, totals->top[LINEAR] = totals->top[QUADRATIC] = -FAR;
}

INLINE void take_word(const ExactJob* job, Totals* totals, int round, u32 slot, i64 word) {
    if (word == 0) return;
    int sum = slot >= QUADRATIC_DIGITS, exponent = 8 * ((int)slot - UNITS_OF(sum));
    if (round == ADDING) {
        add_at(job, totals->whole[sum], word, exponent - totals->least[sum]);
    } else {
        // At most 32 words share a plane, and planes are eight bits apart, so all together are below 2^6 of the greatest.
        totals->least[sum] = min(totals->least[sum], exponent);
        totals->top[sum] = max(totals->top[sum], exponent + 64 - (int)leading_zeros(word < 0 ? 0 - (u64)word : (u64)word) + 6);
    }
}

// Comes between the rounds, and sets how many limbs the finisher uses.
INLINE void make_room(ExactJob* job, Totals* totals) {
    int *least = totals->least, *top = totals->top, count_bits = 64 - (int)leading_zeros(totals->count | 1);
    if (OP(EXPONENTIALS)) least[LINEAR] = min(least[LINEAR], 0);
    // The square of the sum is taken from the squares, in the same units.
    if (OP(MOMENTS)) least[LINEAR] = min(least[LINEAR], least[QUADRATIC] >> 1), least[QUADRATIC] = 2 * least[LINEAR];
    // The spread takes one more count than the squares, and the divisor at most three more than the weights.
    int divisor_bits = max(top[LINEAR] - least[LINEAR], 1) + count_bits * (int)(OP(COUNT_DIVISORS) + OP(HAS_DDOF));
    job->limbs = max((max(divisor_bits, top[QUADRATIC] - least[QUADRATIC] + count_bits) + 2 + 31) / 32, 2);
    EACH_LIMB(at) totals->whole[LINEAR][at] = totals->whole[QUADRATIC][at] = 0;
}

// Leaves the magnitude of a finite sum in its place. What it returns has only the sign, or else is the infinity or NaN.
INLINE Number total(const ExactJob* job, Totals* totals, int sum) {
    u32 specials = totals->specials >> SPECIALS_OF(sum) & 7, *whole = totals->whole[sum];
    if (specials != 0) return special((specials & 4) != 0, (specials & 1) != 0 || specials == 6);
    bool is_negative = (i32)whole[job->limbs - 1] < 0;
    if (is_negative) {
        EACH_LIMB(at) whole[at] = ~whole[at];
        add_at(job, whole, 1, 0);
    }
    return number(is_negative, 0, 0, false);
}

INLINE bool is_special(Number x) { return x.is_infinite || x.is_nan; }

// `whole * 2^exponent`, which it overwrites.
INLINE Number leading_bits(const ExactJob* job, bool is_negative, u32* whole, int exponent) {
    int length = bit_length(job, whole);
    shift_left(job, whole, 32 * job->limbs - length);
    bool sticky = false;
    EACH_LIMB(at) sticky |= at + 2 < job->limbs && whole[at] != 0;
    return number(is_negative, (u64)whole[job->limbs - 1] << 32 | whole[job->limbs - 2], exponent + length - 64, sticky);
}

// `a / b * 2^exponent`, or its root, a bit at a time. One of the first two bits is set, so three more steps than the
// output has bits give the two more that rounding needs. It overwrites both.
INLINE Number quotient(const ExactJob* job, bool is_negative, u32* a, u32* b, int exponent) {
    int a_length = bit_length(job, a), b_length = bit_length(job, b), steps = precision_of(OF(job->output)) + 3;
    if (a_length == 0) return number(false, 0, 0, false);
    shift_left(job, a, 32 * job->limbs - 1 - a_length), shift_left(job, b, 32 * job->limbs - 1 - b_length);
    exponent += a_length - b_length;
    // Each bit of a root takes two of the quotient, the second of which has an even exponent.
    u64 found = 0, left = 0;
    ROLLED for (int step = OP(HAS_ROOT) ? ~exponent & 1 : 0; step < steps << OP(HAS_ROOT); step++) {
        bool fits = true;
        EACH_LIMB(at) fits = a[at] > b[at] || (a[at] == b[at] && fits);
        subtract(job, a, b, fits, 0), shift_left(job, a, 1);
        if (OP(HAS_ROOT)) {
            left = left << 1 | fits;
            if (step % 2 == 0) continue;
            fits = left > found << 2;
            if (fits) left -= found << 2 | 1;
        }
        found = found << 1 | fits;
    }
    return number(is_negative, found, (exponent >> OP(HAS_ROOT)) - (steps - 1), left != 0 || bit_length(job, a) != 0);
}

// The log of a sum, plus the pivot. `whole` has the sum's magnitude, and `sum` its sign.
INLINE Number logarithm(const ExactJob* job, Number sum, u32* whole, int least, u64 pivot) {
    Type real = {KIND_FLOAT, 8};
    if (sum.is_negative || is_special(sum)) return special(false, sum.is_negative || sum.is_nan);
    if (bit_length(job, whole) == 0) return special(true, false);
    // The maximum's own term is one. Any other sum is rounded with its exponent set aside, so it cannot overflow.
    if (OP(EXPONENTIALS)) add_at(job, whole, -1, -least);
    sum = leading_bits(job, false, whole, least);
    int scale = OP(EXPONENTIALS) ? 0 : sum.top;
    sum.top -= scale;
    double x = f64_from_bits(float_bits(sum, real));
    double result = OP(EXPONENTIALS) ? nearest_of(pivot, job->input) + reproducible_log_1p(x) : reproducible_log_scaled(x, scale);
    return number_of_lane(f64_to_bits(result), real);
}

// An output's result. If it has none, it sets `fault`.
INLINE Number result_of(const ExactJob* job, Totals* totals, u32* fault) {
    u64 count = totals->count, key = totals->key;
    if (OP(IS_COUNT)) return number(false, count, 0, false);
    if (OP(IS_EXTREMUM)) {
        if (!job->has_initial && job->input.kind < KIND_FLOAT && (is_long(job->input) ? count : key) == 0) *fault = FAULT_EMPTY;
        return number_of_lane(lane_of_key(job, max(key, job->initial)), job->input);
    }

    int leading_sum = OP(HAS_QUADRATIC) ? QUADRATIC : LINEAR, exponent = totals->least[leading_sum];
    u32 *a = totals->whole[leading_sum], *b = totals->whole[1 - leading_sum], divisors = OP(COUNT_DIVISORS) + OP(HAS_DDOF);
    Number dividend = total(job, totals, leading_sum), divisor = number(false, 0, 0, false);
    if (OP(IS_LOG)) return logarithm(job, dividend, a, exponent, key);
    if ((divisors > 0 || OP(WEIGHTED)) && count <= job->ddof) return special(false, true);
    if (OP(HAS_LINEAR) && OP(HAS_QUADRATIC)) divisor = total(job, totals, LINEAR);
    if (is_special(divisor)) return special(false, true);
    if (OP(WEIGHTED)) {
        exponent -= totals->least[LINEAR], dividend.is_negative ^= divisor.is_negative;
        if (bit_length(job, b) == 0) {
            if (!job->is_grouped) *fault = FAULT_ZERO_WEIGHTS;
            return special(false, true);
        }
    }
    if (is_special(dividend)) return dividend;
    if (OP(MOMENTS)) {
        multiply(job, a, count);
        EACH_LIMB(at) subtract(job, a, b, b[at], at);
    }
    if (divisors > 0 || OP(WEIGHTED) || OP(HAS_ROOT)) {
        if (!OP(WEIGHTED)) EACH_LIMB(at) b[at] = at == 0;
        ROLLED for (u32 at = 0; at < divisors; at++) multiply(job, b, at < OP(COUNT_DIVISORS) ? count : count - job->ddof);
        return quotient(job, dividend.is_negative, a, b, exponent);
    }
    Number sum = leading_bits(job, dividend.is_negative, a, exponent), all = number(false, count, 0, false);
    bool is_all = sum.leading == all.leading && (count == 0 || sum.top == all.top);
    return OP(IS_ANY) || OP(IS_ALL) ? number(false, OP(IS_ANY) ? sum.leading != 0 : is_all, 0, false) : sum;
}

// Stores an output's result and returns 0, or else stores NaN or zero and returns the fault.
INLINE u32 store_finished(const ExactJob* job, GLOBAL u8* to, Totals* totals) {
    u32 fault = 0;
    Number result = result_of(job, totals, &fault);
    bool fits = store_number(job, to, fault != 0 ? special(false, true) : result);
    return fits ? fault : FAULT_OVERFLOW;
}
