// A thread's exact sums, which span every exponent of their terms: 16-bit digits in signed cells, so
// that adding needs no carrying. Only the cells that were touched are ever swept.

// The accumulators: of single terms, and of products.
const LINEAR = 0u;
const QUADRATIC = 1u;

// The least and the greatest cell in use, for each.
var<private> lowest: vec2<u32>;
var<private> highest: vec2<u32>;
const NO_CELL = 0xffffu;

fn first_cell(sum: u32) -> u32 { return FIRST_DIGIT_CELL + sum * LINEAR_DIGITS; }
fn digit(index: u32) -> i32 { return i32(cell(index)); }
fn add_to_digit(index: u32, amount: i32) { set_cell(index, cell(index) + u32(amount)); }

fn touch(sum: u32, first: u32, last: u32) {
    lowest[sum] = min(lowest[sum], first);
    highest[sum] = max(highest[sum], last);
}

fn without_low_bits(a: U128, bits: u32) -> U128 {
    return (a >> U128(bits)) | (U128(a.yzw, 0) << U128(32 - bits));
}

// Adds a magnitude of at most `bits` bits, times 2^place. Each cell gains less than 2^23, so after
// settling, at most 2^15 + 240 * 2^23 < 2^31 - 2^16.
fn deposit(sum: u32, negative: bool, magnitude: U128, bits: u32, place: u32) {
    let first = first_cell(sum) + place / 16;
    let shift = place % 16;
    let last = first + (bits + 7) / 16;
    touch(sum, first, last);
    if bits <= 24 {
        let term = select(i32(magnitude.x), -i32(magnitude.x), negative);
        add_to_digit(first, i32(u32(term) << shift) & select(0xffff, -1, bits <= 8));
        if bits > 8 { add_to_digit(last, term >> (16 - shift)); }
        return;
    }
    let sign = select(1, -1, negative);
    add_to_digit(first, sign * i32((magnitude.x << shift) & 0xffff));
    var rest = without_low_bits(magnitude, 16 - shift);
    for (var piece = 1u; piece < (bits + 7) / 16; piece++) {
        add_to_digit(first + piece, sign * i32(rest.x & 0xffff));
        rest = without_low_bits(rest, 16);
    }
    add_to_digit(last, sign * i32(rest.x));
}

// Leaves every digit within 2^15 of zero. With digits of both signs, a negative sum stays short.
fn carry(sum: u32) {
    var carried = 0;
    for (var index = lowest[sum]; index <= highest[sum]; index++) {
        let total = digit(index) + carried;
        carried = (total + 0x8000) >> 16;
        set_cell(index, u32(total - (carried << 16)));
    }
    if carried != 0 {
        highest[sum]++;
        set_cell(highest[sum], u32(carried));
    }
}

// A sum whose cells hold the digits of its magnitude.
struct Total {
    sum: u32,
    negative: bool,
    // The magnitude's length in bits, and the place of its lowest set bit.
    top: i32,
    bottom: i32,
    // The exponent of place zero.
    exponent: i32,
}

fn total_of(sum: u32) -> Total {
    var carried = 0;
    for (var index = lowest[sum]; index <= highest[sum]; index++) { carried = (digit(index) + carried) >> 16; }
    let sign = select(1, -1, carried < 0);

    var total = Total(sum, sign < 0, 0, 1 << 20, select(LINEAR_LEAST, QUADRATIC_LEAST, sum == QUADRATIC));
    carried = 0;
    // The cell past the highest is zero, and takes the last carry.
    for (var index = lowest[sum]; index <= highest[sum] + 1; index++) {
        let amount = sign * digit(index) + carried;
        let bits = u32(amount) & 0xffff;
        carried = amount >> 16;
        set_cell(index, bits);
        if bits != 0 {
            let place = 16 * i32(index - first_cell(sum));
            total.top = place + i32(firstLeadingBit(bits)) + 1;
            total.bottom = min(total.bottom, place + i32(firstTrailingBit(bits)));
        }
    }
    return total;
}

fn digit_of(total: Total, index: i32) -> u32 {
    if index < 0 || 16 * index >= total.top { return 0; }
    return cell(first_cell(total.sum) + u32(index));
}

// The 32 bits of the magnitude from this place up. The place may be negative.
fn bits_of(total: Total, place: i32) -> u32 {
    let index = place >> 4;
    let digits = U64(digit_of(total, index) | (digit_of(total, index + 1) << 16), digit_of(total, index + 2));
    return shifted_right(digits, u32(place & 15)).x;
}

// The total times 2^scale, in the output's type.
fn stored(total: Total, scale: i32) -> U64 {
    if total.top == 0 { return U64(); }
    let is_short = is_float(OUTPUT) && OUTPUT_SIZE < 8;
    var leading = U64(0, bits_of(total, total.top - 32));
    if !is_short { leading.x = bits_of(total, total.top - 64); }
    let sticky = total.bottom < total.top - select(64, 32, is_short);
    return to_output(total.negative, leading, total.top + total.exponent + scale, sticky);
}
