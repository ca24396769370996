// From a thread's sums to its result. Quotients and their roots are found a bit at a time, and rounded once. The twin of
// finisher.rs in truesum-exact.

// The divisor's words have at least one bit to spare.
var<private> divisor: array<u32, DIVISOR_WORDS>;
var<private> divisor_bits: i32;
var<private> remainder: array<u32, DIVISOR_WORDS>;
// The dividend's bits below this place are yet to be brought down.
var<private> next_place: i32;

fn words_in_use() -> u32 { return select(u32(DIVISOR_WORDS), u32(divisor_bits) / 32 + 1, WEIGHTED == 1); }

fn multiply_divisor(factor: U64) {
    var carried = U64();
    for (var word = 0u; word < DIVISOR_WORDS; word++) {
        let product = times(factor, U64(divisor[word], 0));
        let low = plus(U64(product.x, 0), U64(carried.x, 0));
        divisor[word] = low.x;
        carried = plus(product.yz, U64(carried.y + low.y, 0));
        if low.x != 0 { divisor_bits = i32(32 * word + firstLeadingBit(low.x) + 1); }
    }
}

// The dividend's bits from `place` up must be fewer than the divisor's.
fn begin_division(dividend: Total, place: i32) {
    next_place = place;
    for (var word = 0u; word < words_in_use(); word++) { remainder[word] = bits_of(dividend, place + 32 * i32(word)); }
}

fn next_quotient_bit(dividend: Total) -> u32 {
    next_place--;
    var incoming = (digit_of(dividend, next_place >> 4) >> u32(next_place & 15)) & 1;
    var fits = true;
    for (var word = 0u; word < words_in_use(); word++) {
        let doubled = (remainder[word] << 1) | incoming;
        incoming = remainder[word] >> 31;
        remainder[word] = doubled;
        fits = doubled > divisor[word] || (doubled == divisor[word] && fits);
    }
    var borrowed = 0u;
    for (var word = 0u; word < words_in_use(); word++) {
        let left = minus(minus(U64(remainder[word], 0), U64(select(0u, divisor[word], fits), 0)), U64(borrowed, 0));
        remainder[word] = left.x;
        borrowed = left.y & 1;
    }
    return u32(fits);
}

fn is_inexact(dividend: Total) -> bool {
    var left = 0u;
    for (var word = 0u; word < words_in_use(); word++) { left |= remainder[word]; }
    return left != 0 || dividend.bottom < next_place;
}

fn rounded(negative: bool, significand: U64, exponent: i32, sticky: bool) -> U64 {
    let bits = bit_length(significand);
    return to_float(negative, shifted_left(significand, 64 - bits), exponent + i32(bits), sticky);
}

// One of the first two bits is set, so precision + 3 steps give the two more that rounding needs.
fn quotient(dividend: Total, negative: bool, exponent: i32) -> U64 {
    if dividend.top == 0 { return U64(); }
    begin_division(dividend, dividend.top - divisor_bits + 1);
    var found = U64();
    for (var step = 0u; step < precision_of(OUTPUT) + 3; step++) {
        found = shifted_left(found, 1) | U64(next_quotient_bit(dividend), 0);
    }
    return rounded(negative, found, next_place + exponent, is_inexact(dividend));
}

// Each bit of the root takes two of the quotient, which therefore starts at an even exponent. One of its
// first three is set, so one of the root's first two is.
fn root_of_quotient(dividend: Total, exponent: i32) -> U64 {
    if dividend.top == 0 { return U64(); }
    let place = dividend.top - divisor_bits + 1;
    begin_division(dividend, place + ((place + exponent) & 1));
    var root = U64();
    var left = U64();
    for (var step = 0u; step < 2 * (precision_of(OUTPUT) + 3); step++) {
        left = shifted_left(left, 1) | U64(next_quotient_bit(dividend), 0);
        if step % 2 == 1 {
            let trial = shifted_left(root, 2) | U64(1, 0);
            let fits = !is_less(left, trial);
            left = select(left, minus(left, trial), fits);
            root = shifted_left(root, 1) | U64(u32(fits), 0);
        }
    }
    return rounded(false, root, (next_place + exponent) >> 1, !is_zero(left) || is_inexact(dividend));
}

// Turns the sum of squares into count * squares - sum^2, which is count^2 times the variance.
fn spread() -> Total {
    let squares = total_of(QUADRATIC);
    // From the top down, since each digit's multiple goes into cells at and above its own.
    for (var index = (squares.top - 1) >> 4; index >= squares.bottom >> 4; index--) {
        let factor = digit_of(squares, index);
        set_cell(first_cell(QUADRATIC) + u32(index), 0);
        deposit(QUADRATIC, false, times(count, U64(factor, 0)), 69, 16 * u32(index));
    }
    let sum = total_of(LINEAR);
    let last = (sum.top - 1) >> 4;
    for (var i = sum.bottom >> 4; i <= last; i++) {
        // Each pair of different digits is met once, and counts twice. A cell gains under 2^18 for each i.
        for (var j = i; j <= last; j++) {
            let product = digit_of(sum, i) * digit_of(sum, j);
            let index = first_cell(QUADRATIC) + u32(i + j);
            let weight = select(-2, -1, i == j);
            touch(QUADRATIC, index, index + 1);
            add_to_digit(index, weight * i32(product & 0xffff));
            add_to_digit(index + 1, weight * i32(product >> 16));
        }
    }
    return total_of(QUADRATIC);
}

fn finish() -> U64 {
    const DIVISORS = COUNT_DIVISORS + HAS_DDOF;
    const SUM = select(LINEAR, QUADRATIC, HAS_QUADRATIC == 1);
    if DIVISORS + WEIGHTED > 0 && !is_less(job.ddof, count) { return not_a_number(); }
    if HAS_LINEAR + HAS_QUADRATIC == 2 && (specials & NAN) != 0 { return not_a_number(); }

    // Unless there are weights, they are one.
    var weights = Total(LINEAR, false, 1, 0, 0);
    divisor[0] = 1;
    divisor_bits = 1;
    if WEIGHTED == 1 {
        weights = total_of(LINEAR);
        if weights.top == 0 {
            report(FAULT_ZERO_WEIGHTS);
            return U64();
        }
        divisor_bits = weights.top - weights.bottom;
        for (var word = 0u; word < words_in_use(); word++) { divisor[word] = bits_of(weights, weights.bottom + 32 * i32(word)); }
    }
    let kind = specials >> (2 * SUM);
    if kind != 0 { return select(infinity((kind == NEGATIVE_INFINITY) != weights.negative), not_a_number(), kind == NAN); }

    var total: Total;
    if MOMENTS == 1 { total = spread(); } else { total = total_of(SUM); }
    if IS_ANY == 1 { return U64(u32(total.top != 0), 0); }
    if IS_ALL == 1 { return U64(u32(all(U64(bits_of(total, 0), bits_of(total, 32)) == count)), 0); }
    if HAS_DDOF + WEIGHTED + HAS_ROOT == 0 && (DIVISORS == 0 || countOneBits(count.x) + countOneBits(count.y) == 1) {
        return stored(total, DIVISORS * (1 - i32(bit_length(count))));
    }
    for (var factor = 0; factor < DIVISORS; factor++) { multiply_divisor(select(minus(count, job.ddof), count, factor < COUNT_DIVISORS)); }
    let exponent = total.exponent - weights.exponent - weights.bottom;
    if HAS_ROOT == 1 { return root_of_quotient(total, exponent); }
    return quotient(total, total.negative != weights.negative, exponent);
}
