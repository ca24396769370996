// Elements travel as their bits, zero-extended, and never meet a float instruction: WGSL may reorder
// those, flush subnormals, and assume that there is no NaN. Types are constants, so each function
// below compiles to one of its cases.

const KIND_BOOL = 0;
const KIND_SIGNED = 2;
const KIND_FLOAT = 3;
const KIND_BFLOAT = 4;

struct Type {
    kind: u32,
    size: u32,
}

const INPUT = Type(INPUT_KIND, INPUT_SIZE);
const SECOND = Type(SECOND_KIND, SECOND_SIZE);
const OUTPUT = Type(OUTPUT_KIND, OUTPUT_SIZE);

fn is_float(t: Type) -> bool { return t.kind >= KIND_FLOAT; }

// The most bits in a magnitude.
fn precision_of(t: Type) -> u32 {
    if !is_float(t) { return 8 * t.size; }
    return select(select(select(53u, 24u, t.size == 4), 11u, t.size == 2), 8u, t.kind == KIND_BFLOAT);
}

fn bias_of(t: Type) -> i32 { return (1i << (8 * t.size - precision_of(t) - 1)) - 1; }

// Every value is a multiple of two to this power.
fn least_exponent(t: Type) -> i32 { return select(0, 2 - bias_of(t) - i32(precision_of(t)), is_float(t)); }

// The sign and the exponent are in the top word, which is the only one below eight bytes.
fn top_word(bits: U64, t: Type) -> u32 { return select(bits.x, bits.y, t.size == 8); }
fn from_top_word(top: u32, t: Type) -> U64 { return select(U64(top, 0), U64(0, top), t.size == 8); }
fn sign_bit(t: Type) -> u32 { return 1u << ((8 * t.size - 1) & 31); }
fn top_fraction_bits(t: Type) -> u32 { return (precision_of(t) - 1) & 31; }
fn top_infinity(t: Type) -> u32 { return sign_bit(t) - (1u << top_fraction_bits(t)); }

fn is_nan(bits: U64, t: Type) -> bool {
    let rest = (top_word(bits, t) & (sign_bit(t) - 1)) | u32(t.size == 8 && bits.x != 0);
    return is_float(t) && rest > top_infinity(t);
}

// Its value is `magnitude` times 2^(place + the type's least exponent).
struct Number {
    magnitude: U64,
    place: u32,
    negative: bool,
    // An infinity or a NaN, whose magnitude is not zero.
    special: bool,
    nan: bool,
}

fn decode(bits: U64, t: Type) -> Number {
    let top = top_word(bits, t);
    let negative = t.kind >= KIND_SIGNED && (top & sign_bit(t)) != 0;
    if !is_float(t) {
        var magnitude = select(bits, negated(bits), negative);
        if t.size < 8 { magnitude = U64(magnitude.x & (2 * sign_bit(t) - 1), 0); }
        if t.kind == KIND_BOOL { magnitude.x = min(magnitude.x, 1u); }
        return Number(magnitude, 0, negative, false, false);
    }
    let rest = top & (sign_bit(t) - 1);
    let place = max(rest >> top_fraction_bits(t), 1u) - 1;
    let high = rest - (place << top_fraction_bits(t));
    let magnitude = select(U64(high, 0), U64(bits.x, high), t.size == 8);
    return Number(magnitude, place, negative, rest >= top_infinity(t), is_nan(bits, t));
}

// The element at this byte offset, given the word that it starts in and the next.
fn element_in(words: U64, offset: u32, t: Type) -> U64 {
    if t.size == 8 { return words; }
    if t.size == 4 { return U64(words.x, 0); }
    return U64(extractBits(words.x, 8 * (offset & 3), 8 * t.size), 0);
}
