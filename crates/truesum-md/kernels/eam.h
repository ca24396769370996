// What a metal's pairs and atoms contribute: the twin of src/eam/arithmetic.rs. While forces are found, a point's word is the
// slope of its embedding energy.

// Each function is needed in the run's precision, and in f64 for measuring.
#define DEFINE_LOOKUPS(Float, Table, load, scales, suffix)                                                                           \
    INLINE Float evaluate##suffix(Table cubic, Float part, Float* slope) {                                                          \
        Float inner = fma(cubic.term[3], part, cubic.term[2]), outer = fma(inner, part, cubic.term[1]);                             \
        *slope = fma(fma(cubic.term[3], part, inner), part, outer);                                                                 \
        return fma(outer, part, cubic.term[0]);                                                                                     \
    }                                                                                                                               \
    INLINE Float look_up##suffix(const Job* job, const GLOBAL Table* cubics, Float first, Float distance, Float* slope) {           \
        Float knot = fmin(floor(distance), job->scales[1]);                                                                         \
        return evaluate##suffix(load(cubics + (u32)(first + knot)), fmin(distance - knot, (Float)1.0f), slope);                     \
    }                                                                                                                               \
    INLINE Float meet##suffix(const Job* job, const GLOBAL Table* cubics, const Float* coefficients, Float squared,                 \
                              const Float* slopes, Float* energy) {                                                                 \
        Float distance = sqrt(squared) * job->scales[0], inverse = (Float)1.0f / distance, weight = inverse * job->scales[2];       \
        Float got, given, term;                                                                                                     \
        look_up##suffix(job, cubics, coefficients[1], distance, &got);                                                              \
        given = got;                                                                                                                \
        if (IS_TYPED) look_up##suffix(job, cubics, coefficients[2], distance, &given);                                              \
        *energy = look_up##suffix(job, cubics, coefficients[3], distance, &term) * inverse;                                         \
        return (slopes[0] * (got * weight) + slopes[1] * (given * weight)) + (term - *energy) * inverse * weight;                   \
    }
DEFINE_LOOKUPS(Real, Cubic, load_cubic, embedded.COEFFICIENTS, _real)
DEFINE_LOOKUPS(double, FineCubic, load_fine_cubic, embedded.fine, _fine)

// The embedding energy, and its slope.
INLINE double embed(const Job* job, const GLOBAL FineCubic* embedding, u32 kind, Count density, double* slope) {
    double place = (double)signed_count(density) * job->per_quantum, knot = fmax(fmin(floor(place), job->density_knots - 1.0), 0.0);
    double energy = evaluate_fine(load_fine_cubic(embedding + kind * job->density_knots + (u32)knot), fmin(place - knot, 1.0), slope);
    *slope *= job->per_quantum;
    return energy;
}

INLINE Real force_over_distance(const Job* job, const GLOBAL Cubic* cubics, const Real* coefficients, Real squared, Point own, Point other,
                                bool* is_too_close) {
    Real energy, slopes[2] = {REAL_FROM_BITS(own.word), REAL_FROM_BITS(other.word)};
    Real scale = meet_real(job, cubics, coefficients, squared, slopes, &energy);
    *is_too_close |= !(fabs(scale) <= job->embedded.COEFFICIENTS[3]);
    return scale;
}

INLINE double measure_pair(const Job* job, const GLOBAL FineCubic* cubics, Pair pair, double squared, const double* slopes, double* energy) {
    double scale = meet_fine(job, cubics, pair.fine, squared, slopes, energy);
    *energy *= job->per_energy;
    return scale;
}
