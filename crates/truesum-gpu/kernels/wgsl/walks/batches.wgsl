// Sums of f32 and of their squares, with nothing left out. A batch of up to sixteen elements is added in registers if its
// exponents are close, which ordinary data's are, and only its totals go into the digits.
//
// A batch is scaled by a power of two, and each element is cut into two whole numbers of 27 bits. That takes float
// arithmetic, but only on normal numbers and with exact results, in whatever order a compiler puts it. Integers check the
// exponents, and a batch that fails is added element by element.

// A batch is QUADS sets of four elements, which are neighbours if PACKED and otherwise a stride apart.
alias Quad = vec4<u32>;
const PART_BITS = 27u;
// The greatest element's last place is 2^3 once it is scaled, and the least one's must be 2^-27 or more.
const WINDOW = PART_BITS + 3;
// With a lower top, the scale times 2^27 could overflow.
const LEAST_TOP = 64u;

fn greatest_in(a: Quad) -> u32 { return max(max(a.x, a.y), max(a.z, a.w)); }
fn least_in(a: Quad) -> u32 { return min(min(a.x, a.y), min(a.z, a.w)); }

// Sums over some elements, in units of the lower part's last place. Metal leaves signed overflow undefined, so they are unsigned.
struct BatchSums {
    // Of the upper and of the lower parts.
    parts: vec2<u32>,
    // Of the products of the parts' halves, which have 13 and 14 bits: upper by upper, upper by lower, and lower by lower part.
    // Each has those of the high halves, the mixed ones and the low ones.
    uppers: vec3<u32>,
    mixed: vec3<u32>,
    lowers: vec3<u32>,
}

fn with_quad(sums: BatchSums, quad: Quad, scale: f32) -> BatchSums {
    let scaled = bitcast<vec4<f32>>(quad & Quad(0xffffffffu >> MAGNITUDES)) * scale;
    let upper = vec4<i32>(scaled);
    let lower = vec4<i32>((scaled - vec4<f32>(upper)) * f32(1u << PART_BITS));
    var more = sums;
    more.parts += vec2(dot(Quad(upper), Quad(1)), dot(Quad(lower), Quad(1)));
    if QUADRATIC_DIGITS > 0 {
        let a = Quad(abs(upper)) >> Quad(14);
        let b = Quad(abs(upper)) & Quad(0x3fff);
        let c = Quad(abs(lower)) >> Quad(14);
        let d = Quad(abs(lower)) & Quad(0x3fff);
        more.uppers += vec3(dot(a, a), dot(a, b), dot(b, b));
        more.mixed += vec3(dot(a, c), dot(a, d) + dot(b, c), dot(b, d));
        more.lowers += vec3(dot(c, c), dot(c, d), dot(d, d));
    }
    return more;
}

// The three sums of products as one number, where the mixed one stands for twice itself if `doubling` is one.
fn joined_halves(sums: vec3<u32>, doubling: u32) -> U64 {
    return plus(plus(shifted_left(U64(sums.x, 0), 28), shifted_left(U64(sums.y, 0), 14 + doubling)), U64(sums.z, 0));
}

// The sum of the squares, which is below 2^112.
fn squares_of(sums: BatchSums) -> U128 {
    let lowers = joined_halves(sums.lowers, 1);
    let middle = plus(joined_halves(sums.mixed, 0), shifted_right(lowers, PART_BITS + 1));
    let top = plus(joined_halves(sums.uppers, 1), shifted_right(middle, PART_BITS - 1));
    let low = plus(U64(lowers.x & 0xfffffff, 0), shifted_left(U64(middle.x & 0x3ffffff, 0), PART_BITS + 1));
    return U128(low.x, low.y | (top.x << 22), shifted_right(top, 10));
}

// Arrays and loops here would leave the compiler free to put a batch in memory.
struct Batch {
    a: Quad,
    b: Quad,
    c: Quad,
    d: Quad,
}

struct BatchTotal {
    // It is special if the batch cannot be added this way.
    sum: Number,
    squares: U128,
}

fn total_of_batch(batch: Batch) -> BatchTotal {
    // Doubling drops the sign.
    let sizes = Batch(batch.a * 2, batch.b * 2, batch.c * 2, batch.d * 2);
    let greatest = max(max(sizes.a, sizes.b), max(sizes.c, sizes.d));
    // One less than the least magnitude that is not zero.
    let least = min(min(sizes.a - 1, sizes.b - 1), min(sizes.c - 1, sizes.d - 1));
    let top = max(greatest_in(greatest) >> 24, LEAST_TOP);
    let scale = bitcast<f32>((253 + PART_BITS - top) << 23);
    var sums = with_quad(BatchSums(), batch.a, scale);
    if QUADS > 1 { sums = with_quad(with_quad(with_quad(sums, batch.b, scale), batch.c, scale), batch.d, scale); }
    let total = plus(shifted_left(widened(i32(sums.parts.x)), PART_BITS), widened(i32(sums.parts.y)));
    let negative = i32(total.y) < 0;
    let is_spread = top == 255 || (least_in(least) >> 24) + WINDOW < top;
    return BatchTotal(Number(select(total, negated(total), negative), top - 1 - WINDOW, negative, is_spread, false), squares_of(sums));
}

fn add_each(batch: Batch) {
    var rest = batch;
    for (var at = 0; at < QUADS; at++) {
        add(U64(rest.a.x, 0), U64(rest.a.x, 0), 0);
        add(U64(rest.a.y, 0), U64(rest.a.y, 0), 0);
        add(U64(rest.a.z, 0), U64(rest.a.z, 0), 0);
        add(U64(rest.a.w, 0), U64(rest.a.w, 0), 0);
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
        if total.sum.special {
            add_each(batch);
        } else {
            if LINEAR_DIGITS > 0 { deposit(LINEAR, total.sum.negative, U128(total.sum.magnitude, 0, 0), 58, total.sum.place); }
            if QUADRATIC_DIGITS > 0 { deposit(QUADRATIC, false, total.squares, 112, 2 * total.sum.place); }
        }
        unsettled += 16;
        if unsettled == MOST_UNSETTLED {
            settle();
            unsettled = 0;
        }
    }
    end_walk();
}
