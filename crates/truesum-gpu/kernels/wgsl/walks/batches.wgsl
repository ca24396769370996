// Sums of f32 with nothing left out. A batch of up to sixteen elements is added in two registers if its
// exponents are close, which ordinary data's are, and only its total goes into the digits.

// A batch is QUADS sets of four elements, which are neighbours if PACKED and otherwise a stride apart.
alias Quad = vec4<u32>;
const WINDOW = 28u;
const MAGNITUDE = Quad(0x7fffffff);

fn exponents_of(magnitudes: Quad) -> Quad { return max(magnitudes >> Quad(23), Quad(1)); }
fn greatest_in(a: Quad) -> u32 { return max(max(a.x, a.y), max(a.z, a.w)); }
fn least_in(a: Quad) -> u32 { return min(min(a.x, a.y), min(a.z, a.w)); }

// With u the last place of a number with the exponent `top`: the sum of the elements' floors in units of
// u, and their exact sum in units of u / 2^WINDOW, modulo 2^32. Metal leaves signed overflow undefined, and
// SPIR-V a shift by 32 or more, so the sums are unsigned and the counts masked. A batch that needs the mask is not used.
fn partial_sums(quad: Quad, top: u32) -> vec2<u32> {
    let magnitudes = quad & MAGNITUDE;
    let exponents = exponents_of(magnitudes);
    let mantissas = vec4<i32>(magnitudes - ((exponents - 1) << Quad(23)));
    let terms = mantissas * (((vec4<i32>(quad) >> Quad(31)) * (1 - MAGNITUDES)) | vec4(1));
    let below = top - exponents;
    return vec2(dot(Quad(terms >> (below & Quad(31))), Quad(1)), dot(Quad(terms) << ((WINDOW - below) & Quad(31)), Quad(1)));
}

// Arrays and loops here would leave the compiler free to put a batch in memory.
struct Batch {
    a: Quad,
    b: Quad,
    c: Quad,
    d: Quad,
}

// The total, or a special number if it cannot be had this way.
fn total_of_batch(batch: Batch) -> Number {
    let sizes = Batch(batch.a & MAGNITUDE, batch.b & MAGNITUDE, batch.c & MAGNITUDE, batch.d & MAGNITUDE);
    let greatest = max(max(sizes.a, sizes.b), max(sizes.c, sizes.d));
    // One less than the least magnitude that is not zero.
    let least = min(min(sizes.a - 1, sizes.b - 1), min(sizes.c - 1, sizes.d - 1));
    let top = max(greatest_in(greatest) >> 23, WINDOW + 1);
    var sums = partial_sums(batch.a, top);
    if QUADS > 1 { sums += partial_sums(batch.b, top) + partial_sums(batch.c, top) + partial_sums(batch.d, top); }
    // Sixteen fractions of u add up to less than 2^32 of the small units, so the modulus loses nothing.
    let floors = shifted_left(widened(i32(sums.x)), WINDOW);
    let total = plus(floors, U64(sums.y - floors.x, 0));
    let negative = i32(total.y) < 0;
    let is_spread = top == 255 || max(least_in(least) >> 23, 1u) + WINDOW < top;
    return Number(select(total, negated(total), negative), top - 1 - WINDOW, negative, is_spread, false);
}

fn add_each(batch: Batch) {
    var rest = batch;
    for (var at = 0; at < QUADS; at++) {
        add(U64(rest.a.x, 0), U64(), 0);
        add(U64(rest.a.y, 0), U64(), 0);
        add(U64(rest.a.z, 0), U64(), 0);
        add(U64(rest.a.w, 0), U64(), 0);
        rest = Batch(rest.b, rest.c, rest.d, rest.d);
    }
}

fn load_batch(start: Offsets, position: u32, stride: u32, may_end: bool) -> Batch {
    let first = load_quad(start, position, may_end);
    if QUADS == 1 { return Batch(first, Quad(), Quad(), Quad()); }
    let second = load_quad(start, position + stride, may_end);
    return Batch(first, second, load_quad(start, position + 2 * stride, may_end),
            load_quad(start, position + 3 * stride, may_end));
}

fn walk(start: Offsets, lane: u32) {
    // Lane zero counts for all.
    count.x = select(0u, job.positions, lane == 0);
    let stride = 4 * job.lanes;
    var unsettled = 0u;
    for (var position = lane * select(1u, 4u, PACKED == 1); position < job.positions; position += QUADS * stride) {
        var batch: Batch;
        if position + QUADS * stride <= job.positions {
            batch = load_batch(start, position, stride, false);
        } else {
            batch = load_batch(start, position, stride, true);
        }
        let total = total_of_batch(batch);
        if total.special {
            add_each(batch);
        } else {
            deposit(LINEAR, total.negative, U128(total.magnitude, 0, 0), 56, total.place);
        }
        unsettled += 16;
        if unsettled == MOST_UNSETTLED {
            settle();
            unsettled = 0;
        }
    }
    end_walk();
}
