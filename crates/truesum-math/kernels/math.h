// The twins of src/lib.rs, operation for operation. That file explains them.

#define LN_2_HIGH 0x1.62e42feep-1
#define LN_2_LOW 0x1.a39ef35793c76p-33
#define ROUNDER 0x1.8p52

INLINE double reproducible_exp(double x) {
    x = fmax(x, -746.0);
    double shifted = x * 0x1.71547652b82fep0 + ROUNDER;
    double k = shifted - ROUNDER;
    double r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    double tail = r * (1.0 / 6227020800.0) + 1.0 / 479001600.0;
    const double factorials[10] = {39916800.0, 3628800.0, 362880.0, 40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0};
    UNROLL for (int n = 0; n < 10; n++) tail = tail * r + 1.0 / factorials[n];
    return (tail * r * r + r + 1.0) * f64_from_bits((f64_to_bits(shifted + 64.0) + 1023) << 52) * 0x1p-64;
}

INLINE double reproducible_log_scaled(double x, int scale) {
    int exponent = (int)(f64_to_bits(x) >> 52) - 1023 + scale;
    double mantissa = f64_from_bits((f64_to_bits(x) & (((u64)1 << 52) - 1)) | f64_to_bits(1.0));
    if (mantissa > 0x1.6a09e667f3bcdp0) {
        mantissa *= 0.5;
        exponent += 1;
    }
    double f = mantissa - 1.0;
    double s = f / (2.0 + f);
    double tail = 0.0;
    UNROLL for (int n = 10; n >= 1; n--) tail = (tail + 2.0 / (2 * n + 1)) * (s * s);
    return exponent * LN_2_HIGH + (f - (s * (f - tail) - exponent * LN_2_LOW));
}

INLINE double reproducible_log(double x) { return reproducible_log_scaled(x, 0); }

INLINE double reproducible_log_1p(double x) {
    double sum = 1.0 + x;
    return reproducible_log(sum) + (x - (sum - 1.0)) / sum;
}

// Returns the rest.
INLINE float log2_f32(float x, int* whole) {
    *whole = (int)(f32_to_bits(x) - 0x3f3504f3u) >> 23;
    float f = f32_from_bits(f32_to_bits(x) - ((u32)*whole << 23)) - 1.0f;
    float rest = fma(fma(fma(0.17063434f, f, -0.2726979f), f, 0.2972626f), f, -0.35896185f);
    return fma(fma(fma(rest, f, 0.48046502f), f, -0.7213759f), f, 1.4426997f) * f;
}
