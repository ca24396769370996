// Results, as the bits of the output's type. The twin of truesum-exact/src/format.rs.

fn signed_zero(negative: bool) -> U64 { return from_top_word(select(0u, sign_bit(OUTPUT), negative), OUTPUT); }
fn infinity(negative: bool) -> U64 { return signed_zero(negative) | from_top_word(top_infinity(OUTPUT), OUTPUT); }

fn not_a_number() -> U64 {
    return from_top_word(top_infinity(OUTPUT) | (1u << (top_fraction_bits(OUTPUT) - 1)), OUTPUT);
}

// Rounds a number in [2^(top - 1), 2^top) to nearest, ties to even. `leading` is its first 64 bits, and
// `sticky` says whether any later one is set. Past two more bits than the output has, the one may stand
// in for the other.
fn to_float(negative: bool, leading: U64, top: i32, sticky: bool) -> U64 {
    let least = least_exponent(OUTPUT);
    if top < least { return signed_zero(negative); }
    if top > bias_of(OUTPUT) + 1 { return infinity(negative); }
    let unit = max(least, top - i32(precision_of(OUTPUT)));
    let kept = u32(top - unit);
    // The hidden bit, or a carry out of the significand, adds into the exponent field.
    let field = from_top_word(u32(unit - least) << top_fraction_bits(OUTPUT), OUTPUT);
    if OUTPUT_SIZE < 8 {
        let halves = leading.y >> (31 - kept);
        let rounds_up = sticky || ((leading.y << (kept + 1)) | leading.x | (halves & 2)) != 0;
        return signed_zero(negative) | U64(field.x + (halves >> 1) + (halves & u32(rounds_up)), 0);
    }
    let halves = shifted_right(leading, 63 - kept);
    let rounds_up = sticky || !is_zero(shifted_left(leading, kept + 1)) || (halves.x & 2) != 0;
    return signed_zero(negative) | plus(plus(field, shifted_right(halves, 1)), U64(halves.x & u32(rounds_up), 0));
}

// The same for a whole number, which is kept exactly or is a fault.
fn to_integer(negative: bool, leading: U64, top: i32) -> U64 {
    let magnitude = shifted_right(leading, u32(64 - min(top, 64)));
    let room = i32(8 * OUTPUT.size) - i32(OUTPUT_KIND == KIND_SIGNED);
    let is_least = negative && top == room + 1 && all(leading == U64(0, 0x80000000));
    if (top > room && !is_least) || (negative && OUTPUT_KIND != KIND_SIGNED) { report(FAULT_OVERFLOW); }
    return select(magnitude, negated(magnitude), negative);
}

fn to_output(negative: bool, leading: U64, top: i32, sticky: bool) -> U64 {
    if is_float(OUTPUT) { return to_float(negative, leading, top, sticky); }
    return to_integer(negative, leading, top);
}

fn store_result(offset: u32, bits: U64) {
    if OUTPUT_SIZE < 4 {
        let shift = 8 * (offset & 3);
        let field = (2 * sign_bit(Type(0, min(OUTPUT.size, 2))) - 1) << shift;
        atomicAnd(&later[offset / 4], ~field);
        atomicOr(&later[offset / 4], (bits.x << shift) & field);
        return;
    }
    atomicStore(&later[offset / 4], bits.x);
    if OUTPUT_SIZE == 8 { atomicStore(&later[offset / 4 + 1], bits.y); }
}
