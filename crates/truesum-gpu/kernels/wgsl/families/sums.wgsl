// Every operation that is a function of a count and one or two exact sums. finisher.wgsl has `finish`.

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
    if MAGNITUDES == 1 { x.negative = false; }
    if NONZEROS == 1 {
        deposit(LINEAR, false, U128(u32(!is_zero(x.magnitude)), 0, 0, 0), 1, 0);
        return;
    }
    var y = x;
    var y_type = INPUT;
    if IS_PAIRED == 1 {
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
