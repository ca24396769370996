// What sum.h and deep_sum.h share: the terms, and the last step from their total.

// The bits to add for element e. Those of zero are zero in every type.
INLINE Bits term(const Tile* tile, int e) {
    Bits x = IS_KEPT(tile, e) ? tile->x[e] : 0;
#if OP_norm1 && INPUT_KIND >= KIND_FLOAT
    x &= magnitude_mask(INPUT_SIZE);
#endif
    return x;
}

INLINE Outcome finish_total(Ball sum, double count, const Job* job) {
#if OP_any
    return outcome(sum.high > 0.0, true);
#elif OP_all
    return outcome(sum.high == count, true);
#elif OP_mean
    bool is_one_number = sum.low == 0.0 && sum.error == 0.0 && count < 0x1p28;
    if (is_one_number && !MASKED && job->scale != 0.0) return encoded(sum.high * job->scale);
    if (is_one_number || !is_finite(sum.high)) return encoded(sum.high / count);
    return round_to_float(divided(sum, exactly(count)));
#elif OP_log_sum
    double x = sum.high;
    bool decided = !is_finite(x) || round_to_f64(sum, &x);
    if (x == 0.0 || !(x > 0.0 && is_finite(x))) return encoded_if(x == 0.0 ? -INFINITE : x > 0.0 ? x : NOT_A_NUMBER, decided);
    return encoded_if(reproducible_log(x), decided && x >= 0x1p-1022);
#else
    return round_total(sum);
#endif
}
