// What a launch covers: `len` pixels of each of some frames. The host's side is src/gpu/pieces.rs.

typedef struct {
    // The first pixel of the loop and the first frame are each an aligned origin plus a lead.
    u64 pixel_origin, frame_origin;
    // Where in its frame that pixel is.
    u64 first_row, first_column;
    u64 columns;
    u32 pixel_lead, frame_lead, len;
    // Blocks for each frame.
    u32 tiles;
    u64 extra[5];
} Piece;

typedef char piece_matches_the_host[sizeof(Piece) == PIECE_BYTES ? 1 : -1];

// A block's pixels, counted from the origin. A tile starts on a multiple of four, so it may start before
// `first`.
typedef struct {
    u32 frame, first, end, start;
} Tile;

INLINE Tile tile_of(const Piece* piece) {
    u32 frame = BLOCK_ID / piece->tiles, first = piece->pixel_lead + frame * piece->len;
    Tile tile = {frame, first, first + piece->len, first / 4 * 4 + (BLOCK_ID - frame * piece->tiles) * TILE};
    return tile;
}
