// Minima and maxima of every type, as the maximum of unsigned keys; for argmin and argmax, with the first
// index that has it. A key's top word holds all of an element below eight bytes.

const INDEXED = IS_INDEX == 1;
const REVERSER = select(0u, ~0u, IS_LEAST == 1);
const UNUSED_BITS = 32u - 8 * min(INPUT_SIZE, 4);
const TOP_BIT = 0x80000000u;
const_assert CELLS == COUNT_CELLS + select(2u, 4u, INDEXED);

var<private> best: U64;
// Where it is: a position during the walk, and after it a logical index. All ones before any element.
var<private> found: U64;

// A NaN's bits order it beyond one infinity or the other. So the usual walk does not test each element, but
// keeps the least key too, and looks at both ends afterwards.
const LOOKS_AT_ENDS = !INDEXED && INPUT_KIND >= KIND_FLOAT && INPUT_SIZE < 8;
var<private> least: u32;

fn begin() {
    found = U64(~0u);
    least = ~0u;
}

// Flips the bits of a negative float, and the sign of any other number that has one.
fn orderer(negative: bool) -> U64 {
    if is_float(INPUT) { return select(U64(0, TOP_BIT), U64(~0u), negative); }
    return U64(0, select(0u, TOP_BIT, INPUT_KIND == KIND_SIGNED));
}

fn key_of(x: U64) -> U64 {
    var bits = select(U64(0, x.x << UNUSED_BITS), x, INPUT_SIZE == 8);
    if INPUT_KIND == KIND_BOOL { bits.y = min(x.x, 1u) << UNUSED_BITS; }
    if INDEXED && is_float(INPUT) && all(bits == U64(0, TOP_BIT)) { bits.y = 0; }
    let key = select(bits ^ orderer(bits.y >= TOP_BIT) ^ U64(REVERSER), U64(~0u), is_nan(x, INPUT));
    return U64(select(0u, key.x, INPUT_SIZE == 8), key.y);
}

fn greater_of(a: U64, b: U64) -> U64 {
    if INPUT_SIZE < 8 { return U64(0, max(a.y, b.y)); }
    return select(a, b, is_less(a, b));
}

fn add(x: U64, y: U64, position: u32) {
    if LOOKS_AT_ENDS {
        let bits = x.x << UNUSED_BITS;
        let key = bits ^ (u32(i32(bits) >> 31) | TOP_BIT) ^ REVERSER;
        best.y = max(best.y, key);
        least = min(least, key);
        return;
    }
    let key = key_of(x);
    if INDEXED && (is_less(best, key) || count.x == 1) { found.x = position; }
    best = greater_of(best, key);
}

fn settle() {}

fn end_walk() {
    if LOOKS_AT_ENDS && max(best.y, ~least) >> UNUSED_BITS > (top_infinity(INPUT) | sign_bit(INPUT)) { best.y = ~0u; }
    if INDEXED && count.x > 0 { found = logical_index(found.x); }
}

fn publish() {
    set_cell(COUNT_CELLS, best.x);
    set_cell(COUNT_CELLS + 1, best.y);
    for (var index = COUNT_CELLS + 2; index < CELLS; index++) { set_cell(index, found[index % 2]); }
}

fn absorb(peer: Peer) {
    let key = U64(peer_cell(peer, COUNT_CELLS), peer_cell(peer, COUNT_CELLS + 1));
    if INDEXED {
        let index = U64(peer_cell(peer, COUNT_CELLS + 2), peer_cell(peer, COUNT_CELLS + 3));
        if is_less(best, key) || (all(best == key) && is_less(index, found)) { found = index; }
    }
    best = greater_of(best, key);
}

fn finish() -> U64 {
    if job.has_initial == 1 {
        best = greater_of(best, key_of(job.initial));
    } else if is_zero(count) {
        if INDEXED || SKIP_NAN == 0 { report(FAULT_EMPTY); }
        best = U64(~0u);
    }
    if INDEXED { return found; }
    if is_float(INPUT) && best.y == ~0u { return not_a_number(); }
    let ordered = best ^ U64(REVERSER);
    let bits = ordered ^ orderer(ordered.y < TOP_BIT);
    return select(U64(bits.y >> UNUSED_BITS, 0), bits, INPUT_SIZE == 8);
}
