// Rounds each output whose sum fits 128 bits, and marks the table if one does not. The twin of the quick way in
// src/tally/finish.rs, and of `Format::round`.

typedef struct {
    u64 high, low;
} Long;

INLINE Long shifted(Long x, u32 bits) {
    Long far = {x.low << bits % 64, 0}, near = {x.high << bits % 64 | x.low >> 1 >> (63 - bits % 64), far.high};
    return bits >= 64 ? far : near;
}

INLINE Long magnitude_of(Long x) {
    Long negated = {~x.high + (x.low == 0), 0 - x.low};
    return (i64)x.high < 0 ? negated : x;
}

INLINE u32 leading_zeros_of(Long x) { return x.high ? leading_zeros(x.high) : 64 + leading_zeros(x.low); }

// `magnitude * 2^exponent`, and something below its last place if it is `sticky`.
typedef struct {
    Long magnitude;
    int exponent;
    bool is_negative, sticky;
} Number;

INLINE Number normalized(Number x) {
    u32 shift = leading_zeros_of(x.magnitude) % 128;
    x.magnitude = shifted(x.magnitude, shift), x.exponent -= shift;
    return x;
}

// The count is below 2^32, so the quotient keeps at least 96 bits.
INLINE Number divided(Number x, u64 count) {
    x = normalized(x);
    u64 middle = x.magnitude.high % count << 32 | x.magnitude.low >> 32, last = middle % count << 32 | (u32)x.magnitude.low;
    x.magnitude.high /= count, x.magnitude.low = middle / count << 32 | last / count, x.sticky = last % count != 0;
    return x;
}

INLINE u64 infinity_of(Job job) { return ~(u64)0 >> (65 - 8 * SIZE(job.output)) >> (job.precision - 1) << (job.precision - 1); }

INLINE u64 sign_of(Job job, bool is_negative) { return (u64)is_negative << (8 * SIZE(job.output) - 1); }

INLINE u64 nan_of(Job job) { return infinity_of(job) | (u64)1 << (job.precision - 2); }

INLINE u64 float_bits(Job job, Number x) {
    x = normalized(x);
    int precision = job.precision, bias = (1 << (8 * SIZE(job.output) - precision - 1)) - 1;
    int least = 2 - bias - precision, top = x.exponent + 128;
    if (x.magnitude.high == 0 || top < least) return sign_of(job, x.is_negative);
    if (top > bias + 1) return sign_of(job, x.is_negative) | infinity_of(job);
    int unit = max(least, top - precision), kept = top - unit;
    u64 halves = x.magnitude.high >> (63 - kept);
    bool is_above = x.sticky || x.magnitude.low != 0 || x.magnitude.high << 1 << kept != 0;
    return sign_of(job, x.is_negative) | (((u64)(unit - least) << (precision - 1)) + (halves >> 1) + (halves & (is_above | (halves >> 1 & 1))));
}

// Whether a whole number fits the output's type.
INLINE bool integer_bits(Job job, Number x, u64* bits) {
    x = normalized(x);
    int top = x.magnitude.high == 0 ? 1 : x.exponent + 128;
    if (top < 1 || top > 64) return false;
    u64 magnitude = x.magnitude.high >> (64 - top), greatest = ~(u64)0 >> (64 - 8 * SIZE(job.output));
    *bits = x.is_negative ? 0 - magnitude : magnitude;
    if (KIND(job.output) == SIGNED) return magnitude <= greatest / 2 + x.is_negative;
    return magnitude <= greatest && !x.is_negative;
}

INLINE bool bits_of(Job job, Number x, u64* bits) {
    if (KIND(job.output) < FLOAT) return integer_bits(job, x, bits);
    *bits = float_bits(job, x);
    return true;
}

#define WORD(slot) (planes[slot] == NO_PLANE ? 0 : table[planes[slot] * job.outputs + output])

INLINE bool finish_extreme(Job job, const GLOBAL u32* planes, const GLOBAL u64* table, u64 output, u64* bits) {
    u64 key = max(WORD(BEST), job.initial), lane = key ^ job.flip;
    bool is_empty = !job.has_initial && (IS_WHOLE ? WORD(COUNT) == 0 : key == 0);
    if (is_empty && KIND(job.input) < FLOAT) return false;
    if (IS_WHOLE) {
        bool is_negative = KIND(job.input) == SIGNED && (i64)lane < 0;
        Number whole = {{0, is_negative ? 0 - lane : lane}, 0, is_negative, false};
        return bits_of(job, whole, bits);
    }
    lane = in_order(lane);
    if (key <= ONLY_SKIPPED || key == NAN_KEY || field_of(lane) == 0x7ff) {
        *bits = key <= ONLY_SKIPPED || key == NAN_KEY ? nan_of(job) : sign_of(job, (i64)lane < 0) | infinity_of(job);
        return true;
    }
    Number real = {{0, mantissa_of(lane)}, (int)max(field_of(lane), 1u) - 1075, (i64)lane < 0, false};
    return bits_of(job, real, bits);
}

INLINE bool finish_sum(Job job, const GLOBAL u32* planes, const GLOBAL u64* table, u64 output, u64* bits) {
    u64 count = WORD(COUNT), above = WORD(SPECIALS + 1), below = WORD(SPECIALS + 2);
    bool is_undefined = WORD(SPECIALS) != 0 || (above != 0 && below != 0) || (job.divides && count == 0);
    if (is_undefined || above != 0 || below != 0) {
        *bits = is_undefined ? nan_of(job) : sign_of(job, below != 0) | infinity_of(job);
        return true;
    }
    Long sum = {0, job.has_sum ? 0 : count};
    int place = 0;
    ROLLED for (u32 plane = job.planes; plane-- > 0 && planes[SLOTS + plane] >= SUMS;) {
        u64 word = table[plane * job.outputs + output];
        if (word == 0) continue;
        int exponent = 8 * ((int)planes[SLOTS + plane] - SUMS - UNITS);
        u32 gap = (sum.high | sum.low) == 0 ? 0 : place - exponent;
        if (gap + 2 > leading_zeros_of(magnitude_of(sum))) return false;
        sum = shifted(sum, gap), place = exponent;
        sum.low += word;
        sum.high += (u64)((i64)word >> 63) + (sum.low < word);
    }
    Number total = {magnitude_of(sum), place, (i64)sum.high < 0, false};
    return bits_of(job, job.divides ? divided(total, count) : total, bits);
}

KERNEL finish(Job job, const GLOBAL u32* planes, const GLOBAL u64* table, GLOBAL u8* out, GLOBAL u64* status) {
    for (u64 output = GROUP_ID * job.chunk + THREAD_ID; output < min((GROUP_ID + 1) * job.chunk, job.outputs); output += GROUP_SIZE) {
        u64 bits = 0;
        bool is_done = job.is_extreme ? finish_extreme(job, planes, table, output, &bits) : finish_sum(job, planes, table, output, &bits);
        if (!is_done) atomic_swap_u32((GLOBAL u32*)(status + 1), 1);
        GLOBAL u8* to = out + (job.first_group * job.width + output) * SIZE(job.output);
        if (SIZE(job.output) == 1) *to = (u8)bits;
        if (SIZE(job.output) == 2) *(GLOBAL u16*)to = (u16)bits;
        if (SIZE(job.output) == 4) *(GLOBAL u32*)to = (u32)bits;
        if (SIZE(job.output) == 8) *(GLOBAL u64*)to = bits;
    }
}
