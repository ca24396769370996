// Quotients of totals, and their square roots, found a bit at a time and rounded once.

// The caller sets the divisor. Its words have at least one bit to spare.
var<private> divisor: array<u32, DIVISOR_WORDS>;
var<private> divisor_bits: i32;
var<private> remainder: array<u32, DIVISOR_WORDS>;
// The dividend's bits below this place are yet to be brought down.
var<private> next_place: i32;

fn words_in_use() -> u32 { return select(u32(DIVISOR_WORDS), u32(divisor_bits) / 32 + 1, OP_average == 1); }

fn divide_by_integer(whole: U128) {
    for (var word = 0u; word < min(DIVISOR_WORDS, 4u); word++) { divisor[word] = whole[word]; }
    divisor_bits = i32(select(64 + bit_length(whole.zw), bit_length(whole.xy), is_zero(whole.zw)));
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
fn quotient(dividend: Total, negative: bool, divisor_exponent: i32) -> U64 {
    if dividend.top == 0 { return U64(); }
    begin_division(dividend, dividend.top - divisor_bits + 1);
    var found = U64();
    for (var step = 0u; step < precision_of(OUTPUT) + 3; step++) {
        found = shifted_left(found, 1) | U64(next_quotient_bit(dividend), 0);
    }
    return rounded(negative, found, next_place + dividend.exponent - divisor_exponent, is_inexact(dividend));
}

// Each bit of the root takes two of the quotient, which therefore starts at an even exponent. One of its
// first three is set, so one of the root's first two is.
fn root_of_quotient(dividend: Total) -> U64 {
    if dividend.top == 0 { return U64(); }
    let place = dividend.top - divisor_bits + 1;
    begin_division(dividend, place + ((place + dividend.exponent) & 1));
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
    return rounded(false, root, (next_place + dividend.exponent) >> 1, !is_zero(left) || is_inexact(dividend));
}
