// Elements travel as their bits, zero-extended. Where kinds and sizes are constants, each function
// below compiles to one of its cases.

#define KIND_BOOL 0
#define KIND_UNSIGNED 1
#define KIND_SIGNED 2
#define KIND_FLOAT 3
#define KIND_BFLOAT 4

#if HAS_LONG_ELEMENTS
typedef u64 Bits;
#else
typedef u32 Bits;
#endif

#define INFINITE f64_from_bits((u64)0x7ff << 52)
#define NOT_A_NUMBER f64_from_bits((u64)0xfff << 51)

INLINE bool is_finite(double x) { return fabs(x) < INFINITE; }

INLINE u64 load_bits(const GLOBAL u8* from, int size) {
    return size == 1 ? LOAD(u8, from) : size == 2 ? LOAD(u16, from) : size == 4 ? LOAD(u32, from) : LOAD(u64, from);
}

INLINE void store_bits(GLOBAL u8* to, u64 bits, int size) {
    if (size == 1) *to = (u8)bits;
    if (size == 2) *(GLOBAL u16*)to = (u16)bits;
    if (size == 4) *(GLOBAL u32*)to = (u32)bits;
    if (size == 8) *(GLOBAL u64*)to = bits;
}

INLINE int precision_of(int kind, int size) { return kind == KIND_BFLOAT ? 8 : size == 2 ? 11 : size == 4 ? 24 : 53; }
INLINE Bits magnitude_mask(int size) { return (Bits)(~(u64)0 >> (65 - 8 * (size ? size : 1))); }
INLINE Bits infinity_bits(int kind, int size) {
    return (Bits)((u64)magnitude_mask(size) >> (precision_of(kind, size) - 1) << (precision_of(kind, size) - 1));
}

INLINE bool is_nan(Bits bits, int kind, int size) {
    return kind >= KIND_FLOAT && (bits & magnitude_mask(size)) > infinity_bits(kind, size);
}

INLINE bool is_nonzero(Bits bits, int kind, int size) {
    return (kind >= KIND_FLOAT ? bits & magnitude_mask(size) : bits) != 0;
}

INLINE i64 sign_extended(Bits bits, int size) {
    return size == 1 ? (i8)bits : size == 2 ? (i16)bits : size == 4 ? (i32)bits : (i64)bits;
}

// An unsigned 64-bit integer keeps its bits.
INLINE i64 to_integer(Bits bits, int kind, int size) {
    return kind == KIND_BOOL ? bits != 0 : kind == KIND_SIGNED ? sign_extended(bits, size) : (i64)bits;
}

INLINE float to_f32(Bits bits, int kind, int size) {
    if (kind == KIND_BFLOAT) return f32_from_bits((u32)bits << 16);
    return size == 2 ? f16_from_bits((u16)bits) : f32_from_bits((u32)bits);
}

INLINE double to_nearest_f64(Bits bits, int kind, int size) {
    if (kind >= KIND_FLOAT) return size == 8 ? f64_from_bits(bits) : (double)to_f32(bits, kind, size);
    if (size <= 2) return (double)(i32)to_integer(bits, kind, size);
    return kind == KIND_SIGNED ? (double)sign_extended(bits, size) : (double)bits;
}

// An integer too long for f64 becomes infinity, which leaves its output undecided.
INLINE double to_f64(Bits bits, int kind, int size) {
    double x = to_nearest_f64(bits, kind, size);
    return kind < KIND_FLOAT && size == 8 && fabs(x) >= 0x1p53 ? INFINITE : x;
}

INLINE double two_to(int exponent) { return f64_from_bits((u64)(exponent + 1023) << 52); }
INLINE int exponent_bias(int kind, int size) { return size == 8 ? 1023 : precision_of(kind, size) == 11 ? 15 : 127; }

// Half the gap between a format's numbers around x.
INLINE double half_gap(double x, int kind, int size) {
    // The exponent is clamped in the upper word alone, which spares the f64 unit.
    int exponent = (int)(f64_to_bits(x) >> 52 & 0x7ff) - 1023;
    return two_to(min(max(exponent, 1 - exponent_bias(kind, size)), 200) - precision_of(kind, size));
}

INLINE double to_gap(double x, double half_a_gap) {
    double rounder = half_a_gap * (2.0 * ROUNDER);
    return copysign((x + rounder) - rounder, x);
}

// The bits of x, rounded to a format of floats.
INLINE u64 nearest_bits(double x, int kind, int size) {
    int precision = precision_of(kind, size), bias = exponent_bias(kind, size);
    u64 sign = f64_to_bits(x) >> 63 << (8 * size - 1);
    if (x != x) return ~(u64)0 >> (65 - 8 * size) >> (precision - 2) << (precision - 2);
    if (size == 8) return f64_to_bits(x);
    if (size == 4) return f32_to_bits((float)x);
#if ROUNDS_TO_HALVES
    return kind == KIND_BFLOAT ? bf16_bits_nearest(x) : f16_bits_nearest(x);
#endif
    double magnitude = fmin(fabs(to_gap(x, half_gap(x, kind, size))), two_to(bias + 1));
    return sign | f64_to_bits(magnitude * two_to(bias - 1023)) >> (53 - precision);
}
