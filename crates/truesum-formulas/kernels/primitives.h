// What the formulas are written in. The twins of src/primitives.rs, which explains them.

#define FORMULA INLINE
#define FUSED INLINE
#define let double

INLINE double choose(bool condition, double if_true, double if_false) { return condition ? if_true : if_false; }

INLINE double power_of_two(double exponent) { return f64_from_bits((f64_to_bits(exponent + ROUNDER) + 1023) << 52); }
INLINE double exponent_of(double x) { return f64_from_bits((f64_to_bits(x) >> 52 & 0x7ff) | f64_to_bits(ROUNDER)) - (ROUNDER + 1023.0); }
INLINE double significand_of(double x) { return f64_from_bits(f64_to_bits(x) << 12 >> 12 | f64_to_bits(1.0)); }

INLINE u64 quarter_turns(double a, u64* low) {
    const u64 digits[20] = {
        0,
        0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
        0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
        0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
    };
    u32 first = max((u32)(f64_to_bits(a) >> 52 & 0x7ff), 1022u) - 1013;
    u64 whole = f64_to_bits(a) << 12 >> 12 | (u64)1 << 52, window[3];
    UNROLL for (u32 word = 0; word < 3; word++) {
        window[word] = digits[first / 64 + word] << first % 64 | digits[first / 64 + word + 1] >> 1 >> (63 - first % 64);
    }
    u64 carried = multiply_high(whole, window[2]);
    *low = whole * window[1] + carried;
    return whole * window[0] + multiply_high(whole, window[1]) + (*low < carried);
}

INLINE double quarters_in(double a) {
    u64 low;
    return a < 0.75 ? 0.0 : (double)(u32)((quarter_turns(a, &low) + ((u64)1 << 61)) >> 62);
}

INLINE double angle_past_quarters(double a) {
    u64 low, high = quarter_turns(a, &low);
    double turned = (double)(i64)(high << 2 | low >> 62) + (double)(low << 2) * 0x1p-64;
    return a < 0.75 ? a : turned * 0x1.921fb54442d18p-64;
}

INLINE double draw_at(u64 key, u64 index) {
    Random random = philox(key, (u32)index, (u32)(index >> 32), 0, 0);
    return (double)random.word[0] * 0x1p-32 + (double)(random.word[1] >> 11) * 0x1p-53;
}

typedef struct {
    double length, totals[MOST_FOLDS], terms[MOST_FOLDS], outputs[MOST_OUTPUTS];
    int folds, written;
} RowState;
typedef RowState* Row;

INLINE double row_length(Row row) { return row->length; }

INLINE double row_max(Row row, double term) {
    row->terms[row->folds] = term;
    return row->totals[row->folds++];
}

// SUMS says which folds are sums.
#define row_sum_of_small row_max

INLINE void output(Row row, double value) { row->outputs[row->written++] = value; }
