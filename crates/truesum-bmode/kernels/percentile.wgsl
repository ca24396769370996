// The twin of percentile.cl, with counts of 32 bits.

@group(0) @binding(1) var<storage, read_write> found: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read> magnitudes: array<u32>;

const DIGITS = 256u;
var<workgroup> own: array<atomic<u32>, DIGITS>;

@compute @workgroup_size(THREADS)
fn count_digits(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(block.x);
    let shift = piece.extra_1.x;
    let above = (found[piece.frame_lead + tile.frame] >> shift) >> 8;
    atomicStore(&own[thread], 0u);
    workgroupBarrier();
    for (var at = tile.start + thread; at < min(tile.end, tile.start + TILE); at += THREADS) {
        let bits = magnitudes[at] >> shift;
        if at >= tile.first && (bits >> 8) == above { atomicAdd(&own[bits & 255], 1u); }
    }
    workgroupBarrier();
    let count = atomicLoad(&own[thread]);
    if count > 0 { atomicAdd(&counts[tile.frame * (DIGITS + 1) + thread], count); }
}

// ceil(total * share / 10^8), a bit of the share at a time.
fn rank_in(total: u32, share: u32) -> u32 {
    const WHOLE = 100000000u;
    var quotient = 0u;
    var remainder = 0u;
    for (var bit = 31 - countLeadingZeros(WHOLE); bit < 32; bit--) {
        let taken = (share >> bit) & 1;
        remainder = 2 * remainder + taken * (total % WHOLE);
        quotient = 2 * quotient + taken * (total / WHOLE) + remainder / WHOLE;
        remainder %= WHOLE;
    }
    return quotient + u32(remainder > 0);
}

@compute @workgroup_size(THREADS)
fn pick_digits(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    _ = &magnitudes;
    let first = block.x * (DIGITS + 1);
    let is_first = piece.extra_1.x == 24;
    atomicStore(&own[thread], select(atomicExchange(&counts[first + thread], 0u), 0u, is_first && thread >= DIGITS / 2));
    workgroupBarrier();
    if thread > 0 { return; }
    var total = 0u;
    for (var digit = 0u; digit < DIGITS; digit++) { total += atomicLoad(&own[digit]); }
    var rank = select(atomicLoad(&counts[first + DIGITS]), max(rank_in(total, piece.extra_2.x), 1u) - 1, is_first);
    var digit = 0u;
    for (; total > 0 && digit < DIGITS - 1 && rank >= atomicLoad(&own[digit]); digit++) {
        rank -= atomicLoad(&own[digit]);
    }
    atomicStore(&counts[first + DIGITS], rank);
    let frame = piece.frame_lead + block.x;
    found[frame] = select(found[frame], 0u, is_first) | (digit << piece.extra_1.x);
}
