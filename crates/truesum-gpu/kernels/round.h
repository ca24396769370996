// From an estimate to the bits of a result. The twin of truesum-cpu/src/round.rs, which gives the reasons.

#define OUTPUT_IS_FLOAT (OUTPUT_KIND >= KIND_FLOAT)

typedef struct {
    u64 bits;
    bool decided;
} Outcome;

INLINE Outcome outcome(u64 bits, bool decided) {
    Outcome made = {bits, decided};
    return made;
}

INLINE Outcome encoded(double x) { return outcome(nearest_bits(x, OUTPUT_KIND, OUTPUT_SIZE), true); }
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
    double half_a_gap = half_gap(a.high, OUTPUT_KIND, OUTPUT_SIZE), value = to_gap(a.high, half_a_gap);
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
