// Every operation that is a function of a count and one or two exact sums. The twin of src/exact/sums.rs.

// After the count: the infinities and NaNs that were met, each sum's range of cells, then the digits.
const SPECIALS_CELL = COUNT_CELLS;
const RANGE_CELL = SPECIALS_CELL + 1;
const FIRST_DIGIT_CELL = RANGE_CELL + 2;
const_assert CELLS == FIRST_DIGIT_CELL + LINEAR_DIGITS + QUADRATIC_DIGITS;

// Two bits for each sum. A NaN counts as both infinities.
var<private> specials: u32;
const POSITIVE_INFINITY = 1u;
const NEGATIVE_INFINITY = 2u;
const NAN = 3u;

const COUNTS_NONZERO = OP_any + OP_all + OP_count_nonzero == 1;
const IS_SPREAD = OP_var + OP_std == 1;

fn begin() {
    clear_cells();
    lowest = vec2(NO_CELL);
}

fn add_term(sum: u32, term: Number, magnitude: U128, bits: u32) {
    if term.special {
        specials |= select(select(POSITIVE_INFINITY, NEGATIVE_INFINITY, term.negative), NAN, term.nan) << (2 * sum);
    } else {
        deposit(sum, term.negative, magnitude, bits, term.place);
    }
}

fn add(x_bits: U64, y_bits: U64, position: u32) {
    var x = decode(x_bits, INPUT);
    if OP_norm1 == 1 { x.negative = false; }
    if COUNTS_NONZERO {
        deposit(LINEAR, false, U128(u32(!is_zero(x.magnitude)), 0, 0, 0), 1, 0);
        return;
    }
    var y = x;
    var y_type = INPUT;
    if OP_dot + OP_average == 1 {
        y = decode(y_bits, SECOND);
        y_type = SECOND;
    }
    if LINEAR_DIGITS > 0 { add_term(LINEAR, y, U128(y.magnitude, 0, 0), precision_of(y_type)); }
    if QUADRATIC_DIGITS > 0 {
        let nan = x.nan || y.nan || is_zero(x.magnitude) || is_zero(y.magnitude);
        let product = Number(U64(), x.place + y.place, x.negative != y.negative, x.special || y.special, nan);
        add_term(QUADRATIC, product, times(x.magnitude, y.magnitude), precision_of(INPUT) + precision_of(y_type));
    }
}

fn settle() {
    if LINEAR_DIGITS > 0 { carry(LINEAR); }
    if QUADRATIC_DIGITS > 0 { carry(QUADRATIC); }
}

// A walk may have filled the cells, and each partial that is absorbed adds up to 2^15.
fn end_walk() {
    if ABSORBS + JOINS > 0 { settle(); }
}

fn publish() {
    settle();
    set_cell(SPECIALS_CELL, specials);
    set_cell(RANGE_CELL, lowest.x | (highest.x << 16));
    set_cell(RANGE_CELL + 1, lowest.y | (highest.y << 16));
}

fn absorb_sum(peer: Peer, sum: u32) {
    let range = peer_cell(peer, RANGE_CELL + sum);
    touch(sum, range & 0xffff, range >> 16);
    for (var index = range & 0xffff; index <= range >> 16; index++) { add_to_digit(index, i32(peer_cell(peer, index))); }
}

fn absorb(peer: Peer) {
    specials |= peer_cell(peer, SPECIALS_CELL);
    if LINEAR_DIGITS > 0 { absorb_sum(peer, LINEAR); }
    if QUADRATIC_DIGITS > 0 { absorb_sum(peer, QUADRATIC); }
}

fn special(kind: u32, flipped: bool) -> U64 {
    return select(infinity((kind == NEGATIVE_INFINITY) != flipped), not_a_number(), kind == NAN);
}

fn mean() -> U64 {
    if is_zero(count) { return not_a_number(); }
    let total = total_of(LINEAR);
    if countOneBits(count.x) + countOneBits(count.y) == 1 { return stored(total, 1 - i32(bit_length(count))); }
    divide_by_integer(U128(count, 0, 0));
    return quotient(total, total.negative, 0);
}

fn average() -> U64 {
    if is_zero(count) || (specials & NAN) != 0 { return not_a_number(); }
    let weights = total_of(LINEAR);
    if weights.top == 0 {
        report(FAULT_ZERO_WEIGHTS);
        return U64();
    }
    if specials != 0 { return special(specials >> 2, weights.negative); }
    divisor_bits = weights.top - weights.bottom;
    for (var word = 0u; word < words_in_use(); word++) {
        divisor[word] = bits_of(weights, weights.bottom + 32 * i32(word));
    }
    let products = total_of(QUADRATIC);
    return quotient(products, products.negative != weights.negative, weights.exponent + weights.bottom);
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

fn variance_or_deviation() -> U64 {
    if specials != 0 || !is_less(job.ddof, count) { return not_a_number(); }
    let total = spread();
    divide_by_integer(times(count, minus(count, job.ddof)));
    if OP_var == 1 { return quotient(total, false, 0); }
    return root_of_quotient(total);
}

fn finish() -> U64 {
    if OP_average == 1 { return average(); }
    if IS_SPREAD { return variance_or_deviation(); }
    let sum = select(LINEAR, QUADRATIC, QUADRATIC_DIGITS > 0);
    if specials != 0 { return special(specials >> (2 * sum), false); }
    if OP_mean == 1 { return mean(); }
    let total = total_of(sum);
    if OP_any == 1 { return U64(u32(total.top != 0), 0); }
    if OP_all == 1 { return U64(u32(all(U64(bits_of(total, 0), bits_of(total, 32)) == count)), 0); }
    if OP_norm2 == 1 {
        divide_by_integer(U128(1, 0, 0, 0));
        return root_of_quotient(total);
    }
    return stored(total, 0);
}
