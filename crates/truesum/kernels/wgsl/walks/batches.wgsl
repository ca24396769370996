// Sums of f32 with nothing left out. A batch of up to sixteen elements is added in two registers if its
// exponents are close, which ordinary data's are, and only its total goes into the digits.

// A batch is QUADS sets of four elements, which are neighbours if PACKED and otherwise a stride apart.
alias Quad = vec4<u32>;
const WINDOW = 28u;

fn exponents_of(magnitudes: Quad) -> Quad { return max(magnitudes >> Quad(23), Quad(1)); }
fn greatest_in(a: Quad) -> u32 { return max(max(a.x, a.y), max(a.z, a.w)); }
fn least_in(a: Quad) -> u32 { return min(min(a.x, a.y), min(a.z, a.w)); }

// With u the last place of a number with the exponent `top`: the sum of the elements' floors in units of
// u, and their exact sum in units of u / 2^WINDOW, modulo 2^32.
fn partial_sums(quad: Quad, top: u32) -> vec2<i32> {
    let magnitudes = quad & Quad(0x7fffffff);
    let exponents = exponents_of(magnitudes);
    let mantissas = vec4<i32>(magnitudes - ((exponents - 1) << Quad(23)));
    let terms = select(mantissas, -mantissas, (vec4<i32>(quad) < vec4(0)) & vec4(OP_norm1 == 0));
    return vec2(dot(terms >> (top - exponents), vec4(1)), dot(terms << (exponents - top + WINDOW), vec4(1)));
}

fn add_batch(batch: array<Quad, 4>) {
    var greatest = Quad(0);
    // One less than the least magnitude that is not zero.
    var least = Quad(~0u);
    for (var at = 0; at < QUADS; at++) {
        greatest = max(greatest, batch[at] & Quad(0x7fffffff));
        least = min(least, (batch[at] & Quad(0x7fffffff)) - 1);
    }
    let top = max(greatest_in(greatest) >> 23, WINDOW + 1);
    if top == 255 || max(least_in(least) >> 23, 1u) + WINDOW < top {
        if BRIEF == 1 { clear_cells(); }
        var rest = batch;
        for (var at = 0; at < QUADS; at++) {
            add(U64(rest[0].x, 0), U64(), 0);
            add(U64(rest[0].y, 0), U64(), 0);
            add(U64(rest[0].z, 0), U64(), 0);
            add(U64(rest[0].w, 0), U64(), 0);
            rest = array(rest[1], rest[2], rest[3], rest[3]);
        }
        return;
    }
    var sums = vec2(0);
    for (var at = 0; at < QUADS; at++) { sums += partial_sums(batch[at], top); }
    // Sixteen fractions of u add up to less than 2^32 of the small units, so the modulus loses nothing.
    let floors = shifted_left(widened(sums.x), WINDOW);
    let total = plus(floors, U64(u32(sums.y) - floors.x, 0));
    let negative = i32(total.y) < 0;
    let term = Number(select(total, negated(total), negative), top - 1 - WINDOW, negative, false, false);
    if BRIEF == 1 { hold(term); } else { deposit(LINEAR, negative, U128(term.magnitude, 0, 0), 56, term.place); }
}

fn walk(start: Offsets, lane: u32) {
    // Lane zero counts for all.
    count.x = select(0u, job.positions, lane == 0);
    let stride = 4 * job.lanes;
    var unsettled = 0u;
    for (var position = lane * select(1u, 4u, PACKED == 1); position < job.positions; position += QUADS * stride) {
        var batch: array<Quad, 4>;
        if position + QUADS * stride <= job.positions {
            for (var at = 0u; at < QUADS; at++) { batch[at] = load_quad(start, position + at * stride, false); }
        } else {
            for (var at = 0u; at < QUADS; at++) { batch[at] = load_quad(start, position + at * stride, true); }
        }
        add_batch(batch);
        unsettled += 16;
        if unsettled == MOST_UNSETTLED {
            settle();
            unsettled = 0;
        }
    }
    end_walk();
}
