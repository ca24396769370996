// The twin of gradient.cl.

@group(0) @binding(3) var<storage, read> boards: array<f32>;
// The bits of an f64 for each board.
@group(0) @binding(4) var<storage, read> sums: array<vec2<u32>>;
@group(0) @binding(5) var<storage, read_write> gradients: array<f32>;

fn value(at: u32) -> f32 { return boards[origin + at]; }

// A sum less the target. The sum's first 24 bits and its next 24 are each an f32, so near the target little
// is lost to cancellation.
fn excess(sum: vec2<u32>) -> f32 {
    let exponent = i32((sum.y >> 20) & 0x7ff) - 1023;
    let high = ((sum.y & 0xfffff) << 3) | (sum.x >> 29) | 0x800000;
    let sign = select(1.0, -1.0, sum.y >= 0x80000000u);
    let digits = vec2(f32(high), f32((sum.x >> 5) & 0xffffff));
    let parts = select(sign * ldexp(digits, exponent - vec2(23, 47)), vec2(0.0), exponent < -70);
    // The compiler cannot reorder across bits that it does not know to be unchanged.
    let leading = bitcast<f32>(bitcast<u32>(parts.x - job.target_high) ^ job.slot);
    return leading + (parts.y - job.target_low);
}

@compute @workgroup_size(THREADS)
fn gradient(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = enter(block.x, thread);
    let pull = 2.0 * job.count_weight * excess(sums[block.x / job.tiles]);
    for (var at = tile.x; at < tile.y; at += THREADS) { gradients[origin + at] = local_gradient(at, value(at)) + pull; }
}
