// What a pair of Lennard-Jones atoms contributes: the twin of src/arithmetic.rs.

#define FORCE_OVER_DISTANCE(Real, second, strength) \
    ((second * second) * (second * second) * (fma(second * second, second, (Real)-0.5f) * strength))

// For a pair within the cutoff.
INLINE Real force_over_distance(const Job* job, const GLOBAL Cubic* cubics, const Real* coefficients, Real squared, Point own, Point other,
                                bool* is_too_close) {
    Real second = coefficients[1] / squared, scale = FORCE_OVER_DISTANCE(Real, second, coefficients[2]);
    *is_too_close |= scale * coefficients[3] > (Real)job->pair_limit;
    return scale;
}

// The same in f64, with the pair's energy in quanta.
INLINE double measure_pair(const Job* job, const GLOBAL FineCubic* cubics, Pair pair, double squared, const double* slopes, double* energy) {
    double second = pair.fine[1] / squared, sixth = second * second * second;
    *energy = fma(pair.energy[0] * sixth, sixth - 1.0, -pair.energy[1]);
    return FORCE_OVER_DISTANCE(double, second, pair.fine[2]);
}
