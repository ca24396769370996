// Estimates with a rigorous bound. The twin of truesum-cpu/src/ball.rs, which derives each bound.

#define BALL_TINY 0x1p-800
#define BALL_HUGE 0x1p900
#define BALL_UNDERFLOW 0x1p-1000
#define PAIR_ROUNDING 0x1p-100

typedef struct {
    double high, low, error;
} Ball;

INLINE Ball ball(double high, double low, double error) {
    Ball made = {high, low, error};
    return made;
}

INLINE Ball exactly(double x) { return ball(x, 0.0, 0.0); }
INLINE Ball undecidable() { return ball(0.0, 0.0, INFINITE); }
INLINE bool in_range(double x) { return fabs(x) >= BALL_TINY && fabs(x) < BALL_HUGE; }
INLINE bool is_zero(Ball a) { return a.high == 0.0 && a.error == 0.0; }

INLINE Ball two_sum(double a, double b) {
    double sum = a + b, from_b = sum - a;
    return ball(sum, (a - (sum - from_b)) + (b - from_b), 0.0);
}

INLINE Ball two_product(double a, double b) { return ball(a * b, fma(a, b, -(a * b)), 0.0); }

INLINE Ball normalized(Ball a) {
    Ball sum = two_sum(a.high, a.low);
    return ball(sum.high, sum.low, a.error);
}

INLINE bool is_moderate(Ball a) { return fabs(a.high) + fabs(a.low) < BALL_HUGE; }

INLINE Ball plus_number(Ball a, double x) {
    Ball high = two_sum(a.high, x), low = two_sum(a.low, high.low);
    return ball(high.high, low.high, a.error + fabs(low.low));
}

INLINE Ball plus_roughly(Ball a, double x) {
    Ball sum = two_sum(a.high, x);
    return ball(sum.high, 0.0, a.error + fabs(sum.low));
}

// The tests fold away where a tile's sum is known to be one exact number.
INLINE Ball plus(Ball a, Ball b) {
    if (b.low != 0.0) {
        Ball low = two_sum(a.low, b.low);
        a = ball(a.high, low.high, a.error + fabs(low.low));
    }
    if (b.error != 0.0) a.error += b.error;
    return plus_number(a, b.high);
}

INLINE Ball times(Ball a, Ball b) {
    a = normalized(a), b = normalized(b);
    Ball product = two_product(a.high, b.high);
    double error = fabs(a.high) * b.error + (fabs(b.high) + b.error) * a.error;
    if (a.low != 0.0 || b.low != 0.0) error += fabs(product.high) * PAIR_ROUNDING;
    if (!is_zero(a) && !is_zero(b) && fabs(product.high) < BALL_TINY) error += BALL_UNDERFLOW;
    return ball(product.high, fma(a.high, b.low, fma(a.low, b.high, product.low)), error);
}

INLINE Ball divided(Ball a, Ball b) {
    a = normalized(a), b = normalized(b);
    if (!(in_range(b.high) && b.error * 2.0 <= fabs(b.high))) return undecidable();
    if (is_zero(a)) return exactly(0.0);
    double high = a.high / b.high;
    if (!(in_range(a.high) && in_range(high))) return undecidable();
    Ball first_rest = two_sum(fma(-high, b.high, a.high), a.low);
    double rest = fma(-high, b.low, first_rest.high), low = rest / b.high;
    double spilled = a.error + b.error + fabs(b.low) + fabs(first_rest.low) + fabs(fma(-low, b.high, rest));
    if (spilled == 0.0 && (rest == 0.0 || (in_range(rest) && in_range(low)))) return ball(high, low, 0.0);
    return ball(high, low, (a.error + fabs(high) * b.error) / fabs(b.high) * 2.0 + fabs(high) * PAIR_ROUNDING);
}

INLINE Ball square_root(Ball a) {
    a = normalized(a);
    if (is_zero(a)) return exactly(0.0);
    double high = sqrt(a.high), residual = fma(-high, high, a.high);
    if (!(a.high >= BALL_TINY && in_range(high))) return undecidable();
    if (fabs(residual) + fabs(a.low) + a.error == 0.0) return exactly(high);
    return ball(high, (residual + a.low) / (high + high), a.error / high + high * PAIR_ROUNDING);
}
