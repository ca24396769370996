// The working type. The twin of src/real.rs.

#if REAL_SIZE == 8
typedef double Real;
typedef u64 RealBits;
#define BIAS 1023
INLINE Real real_of_bits(u64 bits) { return f64_from_bits(bits); }
INLINE u8 to_byte(Real x) { return (u8)f64_to_bits(x + 0x1p52); }
INLINE Real two_to(int exponent) { return f64_from_bits((u64)(exponent + BIAS) << 52); }

INLINE Real real_log2(Real x, int* whole) {
    *whole = (int)((i64)(f64_to_bits(x) - 0x3fe6a09e667f3bcd) >> 52);
    return reproducible_log(f64_from_bits(f64_to_bits(x) - ((u64)*whole << 52))) * 0x1.71547652b82fep0;
}
#else
typedef float Real;
typedef u32 RealBits;
#define BIAS 127
INLINE Real real_of_bits(u64 bits) { return f32_from_bits((u32)bits); }
INLINE u8 to_byte(Real x) { return (u8)f32_to_bits(x + 0x1p23f); }
INLINE Real two_to(int exponent) { return f32_from_bits((u32)(exponent + BIAS) << 23); }
INLINE Real real_log2(Real x, int* whole) { return log2_f32(x, whole); }
#endif

#define NAN_MARK ((Real)-1)
#define INFINITY_MARK ((Real)-2)
