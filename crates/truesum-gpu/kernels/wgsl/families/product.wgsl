// A product, as a mantissa of PRODUCT_WORDS words with its top bit set and an exponent apart. Each
// multiplication truncates; an output that this leaves undecided is run again with more words.

const FLAGS_CELL = COUNT_CELLS;
const EXPONENT_CELL = FLAGS_CELL + 1;
const MANTISSA_CELL = EXPONENT_CELL + 2;
const_assert CELLS == MANTISSA_CELL + PRODUCT_WORDS;

const LAST = PRODUCT_WORDS - 1u;
alias Mantissa = array<u32, PRODUCT_WORDS>;

// The product of the finite, nonzero magnitudes is a fraction from 1/2 to 1, times 2^exponent.
var<private> mantissa: Mantissa;
var<private> exponent: U64;
var<private> flags: u32;
const NEGATIVE = 1u;
const ZERO = 2u;
const INFINITE = 4u;
const TRUNCATED = 8u;

fn begin() {
    mantissa[LAST] = 0x80000000u;
    exponent = U64(1, 0);
}

fn combine_flags(others: u32) { flags = (flags ^ (others & NEGATIVE)) | (others & ~NEGATIVE); }

// The factor's words below `first` are zero.
fn multiply(factor: ptr<function, Mantissa>, first: u32, factor_exponent: U64) {
    var whole: array<u32, 2 * PRODUCT_WORDS>;
    for (var i = first; i <= LAST; i++) {
        var carried = 0u;
        for (var j = 0u; j <= LAST; j++) {
            let column = plus(plus(times_word((*factor)[i], mantissa[j]), U64(whole[i + j], 0)), U64(carried, 0));
            whole[i + j] = column.x;
            carried = column.y;
        }
        whole[i + LAST + 1] = carried;
    }
    let shift = countLeadingZeros(whole[2 * LAST + 1]);
    var dropped = 0u;
    for (var j = 0u; j <= LAST; j++) {
        mantissa[j] = shifted_left(U64(whole[LAST + j], whole[LAST + j + 1]), shift).y;
        dropped |= whole[j] << select(0u, shift, j == LAST);
    }
    flags |= select(0u, TRUNCATED, dropped != 0);
    exponent = minus(plus(exponent, factor_exponent), U64(shift, 0));
}

fn add(x_bits: U64, y: U64, position: u32) {
    let x = decode(x_bits, INPUT);
    // A NaN counts as zero times infinity.
    let is_void = is_zero(x.magnitude);
    combine_flags(u32(x.negative) | select(0u, ZERO, is_void || x.nan) | select(0u, INFINITE, x.special));
    if is_void || x.special { return; }
    let bits = bit_length(x.magnitude);
    let leading = shifted_left(x.magnitude, 64 - bits);
    var factor: Mantissa;
    factor[LAST - 1] = leading.x;
    factor[LAST] = leading.y;
    multiply(&factor, LAST - u32(INPUT_SIZE == 8), widened(least_exponent(INPUT) + i32(x.place + bits)));
}

fn settle() {}
fn end_walk() {}

fn publish() {
    set_cell(FLAGS_CELL, flags);
    set_cell(EXPONENT_CELL, exponent.x);
    set_cell(EXPONENT_CELL + 1, exponent.y);
    for (var j = 0u; j <= LAST; j++) { set_cell(MANTISSA_CELL + j, mantissa[j]); }
}

fn absorb(peer: Peer) {
    combine_flags(peer_cell(peer, FLAGS_CELL));
    var factor: Mantissa;
    for (var j = 0u; j <= LAST; j++) { factor[j] = peer_cell(peer, MANTISSA_CELL + j); }
    multiply(&factor, 0, U64(peer_cell(peer, EXPONENT_CELL), peer_cell(peer, EXPONENT_CELL + 1)));
}

// Only a multiplication of two products that each hold a factor can truncate, so fewer than 2^53 did. With
// u the mantissa's last unit, each lost a fraction under 2 u, and together under 2^55 u. So the true first
// 64 bits are the mantissa's, or one more if adding 2^56 u would carry all the way up to them.
fn finish() -> U64 {
    let negative = (flags & NEGATIVE) != 0;
    if (flags & (ZERO | INFINITE)) == (ZERO | INFINITE) { return not_a_number(); }
    if (flags & ZERO) != 0 { return signed_zero(negative && is_float(INPUT)); }
    if (flags & INFINITE) != 0 { return infinity(negative); }

    let is_small = all(widened(i32(exponent.x << 8) >> 8) == exponent);
    let top = select(select(1 << 24, -1 << 24, i32(exponent.y) < 0), i32(exponent.x), is_small);
    var sticky = (flags & TRUNCATED) != 0;
    var may_carry = sticky && mantissa[1] >= 0xff000000u;
    for (var j = 0u; j < LAST - 1; j++) {
        sticky = sticky || mantissa[j] != 0;
        may_carry = may_carry && (j < 2 || mantissa[j] == ~0u);
    }
    let leading = U64(mantissa[LAST - 1], mantissa[LAST]);
    let bits = to_output(negative, leading, top, sticky);
    let next = plus(leading, U64(1, 0));
    if may_carry && is_float(OUTPUT) {
        let above = to_float(negative, select(next, U64(0, 0x80000000u), is_zero(next)), top + i32(is_zero(next)), true);
        if any(above != bits) { report(FAULT_UNDECIDED); }
    }
    return bits;
}
