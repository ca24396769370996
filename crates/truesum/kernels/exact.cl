// The exact sums of the listed outputs, in the words that src/exact/sums.rs reads: the count, the
// pivot, then the accumulators of src/exact/wide.rs. `lanes` threads share each output.

#define SPECIALS 3
#define LINEAR_AT 2
#define QUADRATIC_AT (LINEAR_AT + LINEAR_WORDS)
#define WORDS (QUADRATIC_AT + QUADRATIC_WORDS)

typedef struct {
    u64 magnitude;
    int exponent;
    bool negative, infinite, nan;
} Number;

INLINE Number decode(u64 bits, int kind, int size) {
    Number x = {0, 0, false, false, false};
    if (kind < KIND_FLOAT) {
        i64 value = to_integer((Bits)bits, kind, size);
        x.negative = kind == KIND_SIGNED && value < 0;
        x.magnitude = x.negative ? 0 - (u64)value : (u64)value;
        return x;
    }
    int fraction_bits = precision_of(kind, size) - 1, exponent_bits = 8 * size - 1 - fraction_bits;
    u64 rest = bits & ~(u64)0 >> (65 - 8 * size), infinity = (((u64)1 << exponent_bits) - 1) << fraction_bits;
    int binade = max((int)(rest >> fraction_bits) - 1, 0);
    x.negative = rest != bits, x.infinite = rest == infinity, x.nan = rest > infinity;
    x.magnitude = rest - ((u64)binade << fraction_bits);
    x.exponent = 2 - (1 << (exponent_bits - 1)) - fraction_bits + binade;
    return x;
}

INLINE void deposit(i64* words, bool negative, u64 magnitude, int place) {
    u64 low = magnitude << place % 32, high = magnitude >> 1 >> (63 - place % 32);
    i64 sign = negative ? -1 : 1;
    words[place / 32] += sign * (i64)(u32)low;
    words[place / 32 + 1] += sign * (i64)(low >> 32);
    words[place / 32 + 2] += sign * (i64)high;
}

INLINE void add_number(i64* words, int count, int least, Number x) {
    if (x.nan || x.infinite) words[count - SPECIALS + (x.nan ? 0 : 1 + x.negative)]++;
    else deposit(words, x.negative, x.magnitude, x.exponent - least);
}

INLINE void add_product(i64* words, Number x, Number y) {
    Number product = {x.magnitude * y.magnitude, x.exponent + y.exponent, x.negative != y.negative, x.infinite || y.infinite};
    product.nan = x.nan || y.nan || (product.infinite && (x.magnitude == 0 || y.magnitude == 0));
    add_number(words, QUADRATIC_WORDS, QUADRATIC_LEAST, product);
    u64 high = multiply_high(x.magnitude, y.magnitude);
    if (high && !product.nan && !product.infinite) deposit(words, product.negative, high, product.exponent + 64 - QUADRATIC_LEAST);
}

INLINE Number linear_term(Bits x, Bits y) {
    Number term = decode(x, INPUT);
#if LINEAR_MAGNITUDE
    term.negative = false;
#elif LINEAR_NONZERO
    term = decode(is_nonzero(x, INPUT), KIND_BOOL, 1);
#elif LINEAR_WEIGHT
    term = decode(y, SECOND);
#elif LINEAR_EXPONENTIAL
    term = decode(f64_to_bits(reproducible_exp(to_nearest_f64(x, INPUT) - to_nearest_f64(y, SECOND))), KIND_FLOAT, 8);
#endif
    return term;
}

// Leaves each digit below 2^31 in magnitude, so that the sum over all threads cannot overflow.
INLINE void carry(i64* words, int count) {
    for (int at = 1; at < count - SPECIALS; at++) {
        i64 digit = (i32)words[at - 1];
        words[at] += (words[at - 1] - digit) >> 32;
        words[at - 1] = digit;
    }
}

KERNEL exact(INPUT_PARAMETERS, const GLOBAL u64* listed, GLOBAL u64* totals) {
    Inputs inputs = GATHER_INPUTS;
    u64 thread = (job.first_group + GROUP_ID) * GROUP_SIZE + THREAD_ID;
    if (thread >= job.outputs * job.lanes) return;
    u64 entry = ROWS ? thread / job.lanes : thread % job.outputs, lane = ROWS ? thread % job.lanes : thread / job.outputs;
    Offsets start = locate(job.start, job.kept, dims, listed[entry]);

    i64 words[WORDS];
    for (int at = 0; at < WORDS; at++) words[at] = 0;
    Bits x, y = 0;
    // The host gives each thread fewer than 2^28 positions, so no word overflows before the carry.
    for (u64 position = lane; position < job.positions; position += job.lanes) {
        if (!load_element(inputs, locate(start, job.reduced, dims, position), &x, &y)) continue;
        words[0]++;
        add_number(words + LINEAR_AT, LINEAR_WORDS, LINEAR_LEAST, linear_term(x, y));
#if QUADRATIC_WORDS
        add_product(words + QUADRATIC_AT, decode(x, INPUT), PAIRED ? decode(y, SECOND) : decode(x, INPUT));
#endif
    }

    carry(words + LINEAR_AT, LINEAR_WORDS);
    carry(words + QUADRATIC_AT, QUADRATIC_WORDS);
    for (int at = 0; at < WORDS; at++) {
        if (words[at] != 0) atomic_add_u64(totals + entry * WORDS + at, (u64)words[at]);
    }
#if IS_LOGSUMEXP
    if (lane == 0) totals[entry * WORDS + 1] = f64_to_bits(to_nearest_f64(y, SECOND));
#endif
}
