// Finds the magnitude of a given rank in each frame, eight of its bits at a time from the top. The bits of
// marks are above those of all magnitudes. `extra` holds the first magnitude's offset, the place of the
// digit, and the percentile in millionths.

#define DIGITS 256
#define PARAMETERS Piece piece, GLOBAL RealBits* found, GLOBAL u64* counts, const GLOBAL u8* magnitudes
#define IS_FIRST (piece.extra[1] == 8 * REAL_SIZE - 8)

// Counts each digit, among the pixels that have the bits found so far.
KERNEL count_digits(PARAMETERS) {
    SHARED u32 own[DIGITS];
    Tile tile = tile_of(&piece);
    const GLOBAL RealBits* pixels = (const GLOBAL RealBits*)(magnitudes + piece.extra[0]) + piece.pixel_origin;
    u32 shift = (u32)piece.extra[1];
    RealBits above = IS_FIRST ? 0 : found[piece.frame_origin + piece.frame_lead + tile.frame] >> shift >> 8;
    own[THREAD_ID] = 0;
    BARRIER();
    for (u32 at = tile.start + THREAD_ID, end = min(tile.end, tile.start + TILE); at < end; at += BLOCK_SIZE) {
        if (at >= tile.first && pixels[at] >> shift >> 8 == above) atomic_add_u32(own + (u8)(pixels[at] >> shift), 1);
    }
    BARRIER();
    if (own[THREAD_ID]) atomic_add_u64(counts + tile.frame * (DIGITS + 1) + THREAD_ID, own[THREAD_ID]);
}

// A block for each frame takes the digit that the rank falls in, and clears the counts.
KERNEL pick_digits(PARAMETERS) {
    SHARED u64 own[DIGITS];
    counts += BLOCK_ID * (DIGITS + 1), found += piece.frame_origin + piece.frame_lead + BLOCK_ID;
    own[THREAD_ID] = IS_FIRST && THREAD_ID >= DIGITS / 2 ? 0 : counts[THREAD_ID];
    counts[THREAD_ID] = 0;
    BARRIER();
    if (THREAD_ID == 0) {
        u64 rank = counts[DIGITS], total = 0, whole = 100000000;
        for (int digit = 0; digit < DIGITS; digit++) total += own[digit];
        if (IS_FIRST) {
            rank = max(total / whole * piece.extra[2] + (total % whole * piece.extra[2] + whole - 1) / whole, (u64)1) - 1;
        }
        RealBits digit = 0;
        for (; total > 0 && digit < DIGITS - 1 && rank >= own[digit]; digit++) rank -= own[digit];
        counts[DIGITS] = rank;
        *found = (IS_FIRST ? 0 : *found) | digit << piece.extra[1];
    }
}
