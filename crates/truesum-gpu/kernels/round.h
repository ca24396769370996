// From an estimate to the bits of a result. The twin of truesum-cpu/src/round.rs, which gives the reasons.

#define OUTPUT_IS_FLOAT (OUTPUT_KIND >= KIND_FLOAT)
#define OUTPUT_PRECISION precision_of(OUTPUT_KIND, OUTPUT_SIZE)
#define OUTPUT_BIAS (OUTPUT_SIZE == 8 ? 1023 : OUTPUT_PRECISION == 11 ? 15 : 127)

typedef struct {
    u64 bits;
    bool decided;
} Outcome;

INLINE Outcome outcome(u64 bits, bool decided) {
    Outcome made = {bits, decided};
    return made;
}

INLINE double two_to(int exponent) { return f64_from_bits((u64)(exponent + 1023) << 52); }

INLINE double half_gap(double x) {
    // The exponent is clamped in the upper word alone, which spares the f64 unit.
    int exponent = (int)(f64_to_bits(x) >> 52 & 0x7ff) - 1023;
    return two_to(min(max(exponent, 1 - OUTPUT_BIAS), 200) - OUTPUT_PRECISION);
}

INLINE double to_gap(double x, double half_a_gap) {
    double rounder = half_a_gap * (2.0 * ROUNDER);
    return copysign((x + rounder) - rounder, x);
}

// The bits of x, rounded to the output's format.
INLINE Outcome encoded(double x) {
    u64 sign = f64_to_bits(x) >> 63 << (8 * OUTPUT_SIZE - 1);
    u64 quiet_nan = ~(u64)0 >> (65 - 8 * OUTPUT_SIZE) >> (OUTPUT_PRECISION - 2) << (OUTPUT_PRECISION - 2);
    if (x != x) return outcome(quiet_nan, true);
    if (OUTPUT_SIZE == 8) return outcome(f64_to_bits(x), true);
    if (OUTPUT_SIZE == 4) return outcome(f32_to_bits((float)x), true);
#if ROUNDS_TO_HALVES
    return outcome(OUTPUT_KIND == KIND_BFLOAT ? bf16_bits_nearest(x) : f16_bits_nearest(x), true);
#endif
    double magnitude = fmin(fabs(to_gap(x, half_gap(x))), two_to(OUTPUT_BIAS + 1));
    return outcome(sign | f64_to_bits(magnitude * two_to(OUTPUT_BIAS - 1023)) >> (53 - OUTPUT_PRECISION), true);
}

INLINE Outcome encoded_if(double x, bool decided) { return outcome(encoded(x).bits, decided); }

// Rounds a finite ball to f64, and says whether every value in it rounds alike.
INLINE bool round_to_f64(Ball a, double* value) {
    a = normalized(a);
    double reach = a.error == 0.0 ? 0.0 : a.error * 2.0 + fabs(a.low) * 0x1p-50;
    *value = a.high + (a.low - reach);
    return *value == a.high + (a.low + reach);
}

INLINE Outcome round_to_float(Ball a) {
    if (OUTPUT_SIZE == 8) {
        double value;
        bool decided = round_to_f64(a, &value);
        return encoded_if(value, decided);
    }
    if (a.low != 0.0) a = normalized(a);
    double half_a_gap = half_gap(a.high), value = to_gap(a.high, half_a_gap);
    double to_tie = half_a_gap - fabs(a.high - value);
    if (to_tie == 0.0 && a.low != 0.0) value = copysign(a.high + copysign(half_a_gap, a.low), a.high);
    double margin = to_tie == 0.0 ? fabs(a.low) : to_tie - fabs(a.low), reach = a.error * 2.0;
    bool clear = reach < margin && reach < half_a_gap * 0.25 && reach < fabs(a.high) * 0.5;
    return encoded_if(value, clear || a.error == 0.0 || (fabs(a.high) >= 0x1p200 && reach * 2.0 < fabs(a.high)));
}

// The integer that a ball holds, as two 32-bit halves. One that does not fit is left undecided.
INLINE Outcome round_to_integer(Ball a) {
    a = normalized(a);
    if (!(a.error < 0.125 && fabs(a.high) <= 0x1p64)) return outcome(0, false);
    double upper = rint(a.high * 0x1p-32);
    i64 lower = (i64)rint((a.high - upper * 0x1p32) + a.low), top = (i64)upper + (lower >> 32);
    u64 bits = (u64)top << 32 | (u32)lower;
    bool is_signed = OUTPUT_KIND == KIND_SIGNED;
    int spare = 64 - 8 * OUTPUT_SIZE;
    bool fits = is_signed ? top == (i32)top && (i64)(bits << spare) >> spare == (i64)bits
                          : top == (u32)top && bits << spare >> spare == bits;
    return outcome(bits, fits);
}

// A sum as it stands, in either kind of type.
INLINE Outcome round_total(Ball a) {
    if (!OUTPUT_IS_FLOAT) return round_to_integer(a);
    return (a.low == 0.0 && a.error == 0.0) || !is_finite(a.high) ? encoded(a.high) : round_to_float(a);
}
