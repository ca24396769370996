// The twin of magnitudes.cl, for dense echoes. WGSL may assume that floats are finite, so NaNs and
// infinities are told by their bits, before any arithmetic.

@group(0) @binding(1) var<storage, read> echoes: array<u32>;
@group(0) @binding(2) var<storage, read> gains: array<f32>;
@group(0) @binding(3) var<storage, read_write> cleaned: array<f32>;
@group(0) @binding(4) var<storage, read_write> tally: array<atomic<u32>>;

const INFINITY = 0x7f800000u;

// A real element or a part of a complex one, as the bits of an f32.
fn load_part(index: u32) -> u32 {
    let word = echoes[index * PART_SIZE / 4];
    if PART_SIZE == 8 {
        let high = echoes[2 * index + 1];
        let negative = IS_SIGNED == 1 && high >= 0x80000000u;
        let size = select(vec2(word, high), vec2(0 - word, ~high + u32(word == 0)), negative);
        return bitcast<u32>(f32(size.y) * 0x1p32f + f32(size.x)) | (u32(negative) << 31);
    }
    let width = min(8u * PART_SIZE, 32u);
    let first = 8 * (index * PART_SIZE % 4);
    let bits = extractBits(word, first, width);
    if IS_BFLOAT == 1 { return bits << 16; }
    if IS_FLOAT == 1 && PART_SIZE == 2 {
        let rest = bits & 0x7fff;
        let normal = (rest << 13) + select(112u << 23, 224u << 23, rest >= 0x7c00);
        return select(normal, bitcast<u32>(f32(rest) * 0x1p-24f), rest < 0x400) | ((bits >> 15) << 31);
    }
    if IS_FLOAT == 1 { return bits; }
    return bitcast<u32>(select(f32(bits), f32(extractBits(i32(word), first, width)), IS_SIGNED == 1));
}

fn count(kind: u32, amount: u32) {
    if amount > 0 && atomicAdd(&tally[2 * kind], amount) > ~amount { atomicAdd(&tally[2 * kind + 1], 1u); }
}

@compute @workgroup_size(THREADS)
fn magnitudes(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = tile_of(block.x);
    var counts = vec3(0u);
    for (var at = tile.start + thread; at < min(tile.end, tile.start + TILE); at += THREADS) {
        if at < tile.first { continue; }
        let value = load_part(at * (1 + IS_COMPLEX));
        var bits = value & 0x7fffffff;
        if IS_COMPLEX == 1 {
            let parts = vec2(bits, load_part(2 * at + 1) & 0x7fffffff);
            bits = max(parts.x, parts.y);
            let shift = clamp(i32(bits >> 23) - 127, -126, 126);
            let modulus = length(bitcast<vec2<f32>>(parts) * two_to(-shift)) * two_to(shift);
            bits = select(bits, bitcast<u32>(modulus), bits < INFINITY && bits > 0);
        }
        if HAS_GAINS == 1 && bits < INFINITY {
            let row = piece.first_row.x + (piece.first_column.x + at - tile.first) / piece.columns.x;
            bits = bitcast<u32>(bitcast<f32>(bits) * gains[row]);
        }
        counts += vec3(u32(bits > INFINITY), u32(bits == INFINITY),
                u32(IS_COMPLEX == 0 && bits < INFINITY && value > 0x80000000u));
        cleaned[at] = select(select(NAN_MARK, INFINITY_MARK, bits == INFINITY), bitcast<f32>(bits), bits < INFINITY);
    }
    count(0, counts.x);
    count(1, counts.y);
    count(2, counts.z);
}
