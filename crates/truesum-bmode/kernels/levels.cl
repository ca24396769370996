// Magnitudes to grey levels. The twin of src/curve.rs, which explains it. `extra` holds the first
// magnitude's offset, whether each frame has its own reference, and the curve's slope, offset and floor.

#define QUADS (TILE / BLOCK_SIZE / 4)
#define QUAD_WORDS REAL_SIZE
#define SCALED_EXPONENT 20

typedef struct {
    Real reference, slope, offset, floor, scale, top_rest;
    int top_whole;
} Curve;

INLINE Real level_of(const Curve* curve, Real x, bool is_dark) {
    Real level;
    if (is_dark) {
        level = x > 0 ? 255 : 0;
    } else if (IS_LOG) {
        int whole;
        Real rest = real_log2(x * curve->scale, &whole);
        Real octaves = (Real)(whole - curve->top_whole) + (rest - curve->top_rest);
        level = fmax(fma(octaves, curve->slope, curve->offset), curve->floor);
    } else {
        level = x / curve->reference < curve->floor ? 0 : x / curve->reference * curve->slope;
    }
    return x < 0 ? (x < NAN_MARK ? 255 : 0) : fmin(level, (Real)255);
}

INLINE void store_level(GLOBAL u8* grey, u32 at, Real level) {
    if (OUTPUT_SIZE == 1) grey[at] = to_byte(level);
    if (OUTPUT_SIZE == 4) ((GLOBAL float*)grey)[at] = (float)level;
    if (OUTPUT_SIZE == 8) ((GLOBAL double*)grey)[at] = level;
}

INLINE void store_quad(GLOBAL u8* grey, u32 at, const Real* levels) {
    u32 words[4];
    if (OUTPUT_SIZE == 1) {
        UNROLL for (int e = 0; e < 4; e++) words[e] = (u32)to_byte(levels[e]) << 8 * e;
        *(GLOBAL u32*)(grey + at) = words[0] | words[1] | words[2] | words[3];
    } else if (OUTPUT_SIZE == 4) {
        UNROLL for (int e = 0; e < 4; e++) words[e] = f32_to_bits((float)levels[e]);
        store_16_bytes(grey + 4 * (u64)at, words);
    } else {
        UNROLL for (int e = 0; e < 4; e++) store_level(grey, at + e, levels[e]);
    }
}

KERNEL levels(Piece piece, const GLOBAL u8* magnitudes, const GLOBAL Real* references, GLOBAL u8* grey) {
    Tile tile = tile_of(&piece);
    magnitudes += piece.extra[0] + piece.pixel_origin * REAL_SIZE, grey += piece.pixel_origin * OUTPUT_SIZE;
    Curve curve = {references[piece.extra[1] * (piece.frame_origin + piece.frame_lead + tile.frame)]};
    curve.slope = real_of_bits(piece.extra[2]), curve.offset = real_of_bits(piece.extra[3]);
    curve.floor = real_of_bits(piece.extra[4]);
    real_log2(curve.reference, &curve.top_whole);
    curve.scale = two_to(min(max(SCALED_EXPONENT - curve.top_whole, 1 - BIAS), BIAS));
    curve.top_rest = real_log2(curve.reference * curve.scale, &curve.top_whole);

    if (tile.start < tile.first || tile.start + TILE > tile.end || curve.reference == 0) {
        for (u32 at = tile.start + THREAD_ID, end = min(tile.end, tile.start + TILE); at < end; at += BLOCK_SIZE) {
            if (at < tile.first) continue;
            store_level(grey, at, level_of(&curve, ((const GLOBAL Real*)magnitudes)[at], curve.reference == 0));
        }
        return;
    }
    u32 words[QUADS * QUAD_WORDS], first = tile.start + 4 * THREAD_ID;
    UNROLL for (int word = 0; word < QUADS * QUAD_WORDS; word += 4) {
        u64 quad = first + word / QUAD_WORDS * 4 * BLOCK_SIZE;
        load_16_bytes(magnitudes + quad * REAL_SIZE + word % QUAD_WORDS * 4, words + word);
    }
    UNROLL for (int quad = 0; quad < QUADS; quad++) {
        Real levels[4];
        UNROLL for (int e = 0; e < 4; e++) {
            const u32* own = words + (4 * quad + e) * REAL_SIZE / 4;
            levels[e] = level_of(&curve, real_of_bits(own[0] | (u64)own[REAL_SIZE / 8] << 32), false);
        }
        store_quad(grey, first + quad * 4 * BLOCK_SIZE, levels);
    }
}
