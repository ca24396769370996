// Integers wider than WGSL's, as vectors of words with the least significant first.

alias U64 = vec2<u32>;
alias U128 = vec4<u32>;

fn is_zero(a: U64) -> bool { return (a.x | a.y) == 0; }
fn is_less(a: U64, b: U64) -> bool { return a.y < b.y || (a.y == b.y && a.x < b.x); }
fn widened(a: i32) -> U64 { return U64(u32(a), u32(a >> 31)); }
fn negated(a: U64) -> U64 { return plus(~a, U64(1, 0)); }
fn minus(a: U64, b: U64) -> U64 { return U64(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }

fn plus(a: U64, b: U64) -> U64 {
    let low = a.x + b.x;
    return U64(low, a.y + b.y + u32(low < a.x));
}

fn bit_length(a: U64) -> u32 {
    return select(64 - countLeadingZeros(a.y), 32 - countLeadingZeros(a.x), a.y == 0);
}

// WGSL takes shift counts modulo 32, so a shift that may be by 32 is made in two steps.
fn shifted_left(a: U64, by: u32) -> U64 {
    let within = by & 31;
    let low = a.x << within;
    return select(U64(low, (a.y << within) | ((a.x >> 1) >> (31 - within))), U64(0, low), by >= 32);
}

fn shifted_right(a: U64, by: u32) -> U64 {
    let within = by & 31;
    let high = a.y >> within;
    return select(U64((a.x >> within) | ((a.y << 1) << (31 - within)), high), U64(high, 0), by >= 32);
}

fn times_word(a: u32, b: u32) -> U64 {
    let inner = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
    let outer = (a & 0xffff) * (b >> 16) + (inner & 0xffff);
    return U64(a * b, (a >> 16) * (b >> 16) + (inner >> 16) + (outer >> 16));
}

fn times(a: U64, b: U64) -> U128 {
    let low = times_word(a.x, b.x);
    let inner = plus(times_word(a.y, b.x), U64(low.y, 0));
    let outer = plus(times_word(a.x, b.y), U64(inner.x, 0));
    return U128(low.x, outer.x, plus(plus(times_word(a.y, b.y), U64(inner.y, 0)), U64(outer.y, 0)));
}
