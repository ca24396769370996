// What sum.h and squares.h share: the terms, and the last step from their total.

// The bits to add for element e. Those of zero are zero in every type.
INLINE Bits term(const Tile* tile, int e) {
    Bits x = IS_KEPT(tile, e) ? tile->x[e] : 0;
    return MAGNITUDES && INPUT_KIND >= KIND_FLOAT ? x & magnitude_mask(INPUT_SIZE) : x;
}

INLINE Outcome finish_total(Ball sum, double count, const Job* job) {
    if (IS_ANY || IS_ALL) return outcome(IS_ANY ? sum.high > 0.0 : sum.high == count, true);
    if (IS_LOG) {
        double x = sum.high;
        bool decided = !is_finite(x) || round_to_f64(sum, &x);
        if (x == 0.0 || !(x > 0.0 && is_finite(x))) return encoded_if(x == 0.0 ? -INFINITE : x > 0.0 ? x : NOT_A_NUMBER, decided);
        return encoded_if(reproducible_log(x), decided && x >= 0x1p-1022);
    }
    if (DIVISORS == 0 && !HAS_ROOT) return round_total(sum);
    if (COUNT_DIVISORS == 1 && !HAS_DDOF && !HAS_ROOT && sum.low == 0.0 && sum.error == 0.0 && count < 0x1p28) {
        return encoded(!MASKED && job->is_scale_exact ? sum.high * job->scale : sum.high / count);
    }
    if (are_too_few(count, job)) return encoded(NOT_A_NUMBER);
    return is_finite(sum.high) ? round_to_float(ratio_of(sum, sum, count, job)) : encoded(sum.high);
}
