// The twin of piece.h. Each array is bound from its origin on. A 64-bit field is two words.

struct Piece {
    origins: vec4<u32>,
    first_row: vec2<u32>,
    first_column: vec2<u32>,
    columns: vec2<u32>,
    pixel_lead: u32,
    frame_lead: u32,
    len: u32,
    tiles: u32,
    extra_0: vec2<u32>,
    extra_1: vec2<u32>,
    extra_2: vec2<u32>,
    extra_3: vec2<u32>,
    extra_4: vec2<u32>,
}

@group(0) @binding(0) var<uniform> piece: Piece;

const THREADS = 256u;
const NAN_MARK = -1.0f;
const INFINITY_MARK = -2.0f;

struct Tile {
    frame: u32,
    first: u32,
    end: u32,
    start: u32,
}

fn tile_of(block: u32) -> Tile {
    let frame = block / piece.tiles;
    let first = piece.pixel_lead + frame * piece.len;
    return Tile(frame, first, first + piece.len, first / 4 * 4 + (block - frame * piece.tiles) * TILE);
}

fn two_to(exponent: i32) -> f32 { return bitcast<f32>(u32(exponent + 127) << 23); }
