// The elementary functions. The files in this folder are compiled both as C and as Rust: see src/catalogue.rs.
// Each polynomial is a Chebyshev fit on the range that its comment gives.

#define LOG2_E 1.4426950408889634
// ln 2 as the nearest f64 and the rest, and as its first 32 bits and the rest.
#define LN_2 0.6931471805599453
#define LN_2_REST 2.3190468138462996e-17
#define SHORT_LN_2 0.6931471803691238
#define SHORT_LN_2_REST 1.9082149292705877e-10
#define SQRT_2 1.4142135623730951
#define LEAST_NORMAL 2.2250738585072014e-308
#define TWO_TO_54 18014398509481984.0

// Four more terms of a polynomial, after the sum of the higher ones. Estrin's scheme keeps the chain of dependent steps short.
INLINE double four_terms(double sum, double x, double a, double b, double c, double d) {
    return fma(sum, (x * x) * (x * x), fma(fma(a, x, b), x * x, fma(c, x, d)));
}

// These keep a NaN in x.
INLINE double at_least(double x, double low) { return choose(x < low, low, x); }
INLINE double at_most(double x, double high) { return choose(x > high, high, x); }

INLINE double nearest_whole(double small) { return (small + ROUNDER) - ROUNDER; }

// e^r - 1 for r = x + rest - k ln 2, which is at most 0.347 either way. The fit is within 2e-18.
INLINE double reduced_expm1(double x, double rest, double k) {
    let r = fma(k, -LN_2_REST, fma(k, -LN_2, x)) + rest;
    let top = fma(fma(2.09147553258932e-09, r, 2.5105312729622103e-08), r, 2.755727347871858e-07);
    let middle = four_terms(top, r, 2.755725517000089e-06, 2.480158732567746e-05, 0.0001984126987500228, 0.0013888888888883711);
    return fma(r * r, four_terms(middle, r, 0.008333333333326084, 0.04166666666666667, 0.1666666666666667, 0.5), r);
}

// e^(x + rest), where the rest is what rounding left out of x.
INLINE double exp_of_sum(double x, double rest) {
    // Some processors take a hundred cycles to underflow, and masks make that common.
    let within = choose(x < -746.0, 0.0, at_most(x, 710.0));
    let k = nearest_whole(within * LOG2_E);
    // Scaled in two steps, so that only the second can underflow or overflow.
    let first_k = nearest_whole(k * 0.5);
    let value = (reduced_expm1(within, rest, k) + 1.0) * power_of_two(first_k) * power_of_two(k - first_k);
    return choose(x < -746.0, 0.0, value);
}

// Adding -0 changes nothing, so the compiler drops it.
FORMULA double exp_of(double x) { return exp_of_sum(x, -0.0); }

FORMULA double expm1_of(double x) {
    let within = at_least(at_most(x, 710.0), -40.0);
    let k = nearest_whole(within * LOG2_E);
    let scale = power_of_two(k - 1.0);
    return choose(fabs(x) < 1e-20, x, 2.0 * fma(reduced_expm1(within, -0.0, k), scale, scale - 0.5));
}

// A positive, finite x is 2^log_exponent (1 + log_offset), and the offset is from sqrt(1/2) - 1 to sqrt(2) - 1.
INLINE double made_normal(double x) { return x * choose(x < LEAST_NORMAL, TWO_TO_54, 1.0); }

INLINE double log_exponent(double x) {
    let normal = made_normal(x);
    return exponent_of(normal) + choose(significand_of(normal) > SQRT_2, 1.0, 0.0) - choose(x < LEAST_NORMAL, 54.0, 0.0);
}

INLINE double log_offset(double x) {
    let significand = significand_of(made_normal(x));
    return significand * choose(significand > SQRT_2, 0.5, 1.0) - 1.0;
}

// ln x is log_head + log_tail, to about 59 bits. With s = f / (2 + f), ln(1 + f) is 2 atanh(s).
INLINE double log_head(double x) {
    let f = log_offset(x);
    return log_exponent(x) * SHORT_LN_2 + 2.0 * (f / (2.0 + f));
}

INLINE double log_tail(double x) {
    let f = log_offset(x);
    let s = f / (2.0 + f);
    let z = s * s;
    // (2 atanh(s) - 2 s) / s^3, for z up to 0.0295, within 3e-18.
    let top = fma(fma(fma(0.1308723619665962, z, 0.13268714792348096), z, 0.15386241881938595), z, 0.18181795600060793);
    let series = four_terms(top, z, 0.22222222392089008, 0.28571428570801954, 0.4000000000000088, 0.6666666666666666);
    // What the division left, over 2 + f, which is 2 / (1 - s). The slope of 2 atanh(s) is about 2 (1 + z).
    let lost_in_s = fma(-s, f, f - 2.0 * s) * (1.0 - s) * (1.0 + z);
    let lost_in_head = (log_exponent(x) * SHORT_LN_2 - log_head(x)) + 2.0 * s;
    return fma(s * z, series, fma(log_exponent(x), SHORT_LN_2_REST, lost_in_head + lost_in_s));
}

// ln x, given its value if x is positive and finite.
INLINE double log_anywhere(double x, double usual) {
    return choose(x > 0.0, choose(x < INFINITE, usual, x), choose(x == 0.0, -INFINITE, NOT_A_NUMBER));
}

FORMULA double log_of(double x) { return log_anywhere(x, log_head(x) + log_tail(x)); }

// ln x times a factor that is given as its nearest f64 and the rest, so that a power of the base gives a whole number.
INLINE double scaled_log(double x, double factor, double rest) {
    return log_anywhere(x, fma(log_head(x), factor, fma(log_head(x), rest, log_tail(x) * factor)));
}

FORMULA double log2_of(double x) { return scaled_log(x, LOG2_E, 2.0355273740931033e-17); }
FORMULA double log10_of(double x) { return scaled_log(x, 0.4342944819032518, 1.098319650216765e-17); }

FORMULA double log1p_of(double x) {
    let sum = 1.0 + x;
    let usual = log_head(sum) + (log_tail(sum) + (x - (sum - 1.0)) / sum);
    return choose(fabs(x) < 1e-20, x, log_anywhere(sum, usual));
}

// With the special values of C's pow.
FORMULA double power(double x, double y) {
    let base = fabs(x);
    let logarithm = log_of(base);
    let exponent = y * logarithm;
    let rest = fma(y, (log_head(base) - logarithm) + log_tail(base), fma(y, logarithm, -exponent));
    let magnitude = choose(base == 1.0 && y == y, 1.0, exp_of_sum(exponent, choose(fabs(exponent) < 746.0, rest, 0.0)));
    let for_whole = choose(rint(y * 0.5) == y * 0.5, magnitude, copysign(magnitude, x));
    let for_fraction = choose(x < 0.0 && x > -INFINITE, NOT_A_NUMBER, magnitude);
    return choose(y == 0.0 || x == 1.0, 1.0, choose(rint(y) == y, for_whole, for_fraction));
}

FORMULA double tanh_of(double x) {
    let e = expm1_of(2.0 * at_most(fabs(x), 20.0));
    return copysign(e / (e + 2.0), x);
}

FORMULA double sigmoid(double x) {
    let e = exp_of(-fabs(x));
    return choose(x < 0.0, e, 1.0) / (1.0 + e);
}

// erfc(|x|) is e^(-x^2) t P(1 - 8 t), where t is 1 / (|x| + 4). Up to 28, P is at least 0.56, and the fit is within 3e-16.
FORMULA double erfc_of(double x) {
    let a = at_most(fabs(x), 28.0);
    let t = 1.0 / (a + 4.0);
    let u = fma(-8.0, t, 1.0);
    let p1 = four_terms(-6.606630030954918e-09, u, 7.461551723360206e-09, 1.0506935915995339e-07, -9.314264318554981e-08, -8.268845944455933e-07);
    let p2 = four_terms(p1, u, 1.4445805985487228e-06, 4.683431327222623e-06, -1.887396165570362e-05, -3.6314238931910024e-06);
    let p3 = four_terms(p2, u, 0.00017681785329035966, -0.0004550534645094846, -0.00028096004828847605, 0.00611205575389842);
    let p4 = four_terms(p3, u, -0.02637005317568621, 0.07638151490204452, -0.17401093725244177, 0.3308515878783134);
    let p5 = four_terms(p4, u, -0.5408538313128007, 0.7732087022652312, -0.9765487290808864, 1.095995661000491);
    let tail = t * p5 * exp_of_sum(-(a * a), fma(-a, a, a * a));
    return choose(x == 0.0, 1.0, choose(x < 0.0, 2.0 - tail, tail));
}

FORMULA double erf_of(double x) {
    // erf(x) / x, for z up to 1, within 2e-19.
    let z = x * x;
    let p1 = four_terms(5.957176147748911e-11, z, -1.1372848856791674e-09, 1.4659775274047436e-08, -1.6350312701054695e-07, 1.6461000484121368e-06);
    let p2 = four_terms(p1, z, -1.4925595266831182e-05, 0.0001205533111164271, -0.000854832698083379, 0.0052239776248180145);
    let p3 = four_terms(p2, z, -0.026866170645076792, 0.11283791670954879, -0.3761263890318375, 1.1283791670955126);
    return choose(z < 1.0, x * p3, copysign(1.0 - erfc_of(fabs(x)), x));
}

// The sine of a >= 0 plus some quarter turns. Within an eighth of a turn, the fits are within 2e-19.
INLINE double turned_sine(double a, double quarters) {
    let r = angle_past_quarters(a);
    let z = r * r;
    let sine_top = fma(fma(-7.586576588171073e-13, z, 1.6058529572267877e-10), z, -2.5052106219521895e-08);
    let sine = fma(r * z, four_terms(sine_top, z, 2.755731921930192e-06, -0.00019841269841265017, 0.008333333333333331, -0.16666666666666666), r);
    let cosine_top = fma(fma(-1.1367793938832811e-11, z, 2.087588326175103e-09), z, -2.7557315544387844e-07);
    let cosine = fma(z, four_terms(cosine_top, z, 2.4801587293630193e-05, -0.0013888888888880693, 0.04166666666666664, -0.5), 1.0);
    let quadrant = quarters_in(a) + quarters;
    let value = choose(quadrant == 1.0 || quadrant == 3.0, cosine, sine);
    return choose(a < INFINITE, choose(quadrant == 2.0 || quadrant == 3.0, -value, value), NOT_A_NUMBER);
}

FORMULA double sin_of(double x) { return copysign(1.0, x) * turned_sine(fabs(x), 0.0); }
FORMULA double cos_of(double x) { return turned_sine(fabs(x), 1.0); }
