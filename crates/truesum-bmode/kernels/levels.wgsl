// The twin of levels.cl. A device may flush subnormals, which then count as zero.

@group(0) @binding(1) var<storage, read> magnitudes: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read> references: array<f32>;
// Neighbouring frames may share a word of 8-bit levels.
@group(0) @binding(3) var<storage, read_write> grey: array<atomic<u32>>;

const SCALED_EXPONENT = 20;

fn levels_of(x: vec4<f32>, reference: f32) -> vec4<f32> {
    let slope = bitcast<f32>(piece.extra_2.x);
    let least = vec4(bitcast<f32>(piece.extra_4.x));
    let scale = two_to(clamp(SCALED_EXPONENT - i32(log2_f32(reference).x), -126, 127));
    let scaled = x * scale;
    var level: vec4<f32>;
    if bitcast<u32>(reference) < 0x800000 {
        level = select(vec4(0.0), vec4(255.0), x > vec4(0.0));
    } else if IS_LOG == 1 {
        let top = log2_f32(reference * scale);
        let parts = transpose(mat4x2(log2_f32(scaled.x) - top, log2_f32(scaled.y) - top, log2_f32(scaled.z) - top,
                log2_f32(scaled.w) - top));
        level = max(fma(parts[0] + parts[1], vec4(slope), vec4(bitcast<f32>(piece.extra_3.x))), least);
    } else {
        let ratio = scaled / (reference * scale);
        level = select(ratio * slope, vec4(0.0), ratio < least);
    }
    return select(min(level, vec4(255.0)), select(vec4(0.0), vec4(255.0), x < vec4(NAN_MARK)), x < vec4(0.0));
}

@compute @workgroup_size(THREADS)
fn levels(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(block.x);
    let reference = references[piece.extra_1.x * (piece.frame_lead + tile.frame)];
    for (var at = tile.start + 4 * thread; at < min(tile.end, tile.start + TILE); at += 4 * THREADS) {
        let quad = levels_of(magnitudes[at / 4], reference);
        let each = at + vec4(0u, 1u, 2u, 3u);
        let is_ours = (each >= vec4(tile.first)) & (each < vec4(tile.end));
        if OUTPUT_SIZE == 4 {
            for (var e = 0u; e < 4; e++) {
                if is_ours[e] { atomicStore(&grey[at + e], bitcast<u32>(quad[e])); }
            }
            continue;
        }
        let places = vec4(1u, 1u << 8, 1u << 16, 1u << 24) * vec4<u32>(is_ours);
        let word = dot(vec4<u32>(round(quad)), places);
        if all(is_ours) {
            atomicStore(&grey[at / 4], word);
        } else {
            atomicAnd(&grey[at / 4], ~dot(vec4(255u), places));
            atomicOr(&grey[at / 4], word);
        }
    }
}
