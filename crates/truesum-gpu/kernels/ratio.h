// The ratio that finishes an estimate. The twin of `Ending` in truesum-cpu/src/finish.rs.

#define DIVISORS (COUNT_DIVISORS + HAS_DDOF)

INLINE bool are_too_few(double count, const Job* job) { return (DIVISORS > 0 || WEIGHTED) && count <= job->ddof; }

INLINE double divisor(double count, int factor, const Job* job) { return factor < COUNT_DIVISORS ? count : count - job->ddof; }

INLINE Ball ratio_of(Ball dividend, Ball weights, double count, const Job* job) {
    Ball whole = WEIGHTED ? weights : exactly(divisor(count, 0, job));
    UNROLL for (int factor = !WEIGHTED; factor < DIVISORS; factor++) whole = times(whole, exactly(divisor(count, factor, job)));
    if (DIVISORS > 0 || WEIGHTED) dividend = divided(dividend, whole);
    return HAS_ROOT ? square_root(dividend) : dividend;
}
