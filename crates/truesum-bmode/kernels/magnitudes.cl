// Echoes of any type and strides, as magnitudes and marks. The twins are `decode` and `clean` in src/cpu.rs.
// `extra` holds the first echo's offset, then the strides of frames, rows and columns.

INLINE Real modulus(Real re, Real im) {
    Real size = fabs(re) + fabs(im);
    int shift = size > two_to(BIAS * 3 / 8) ? BIAS * 3 / 4 : size < two_to(-(BIAS * 3 / 8)) ? -(BIAS * 3 / 4) : 0;
    re *= two_to(-shift), im *= two_to(-shift);
    return sqrt(fma(re, re, im * im)) * two_to(shift);
}

KERNEL magnitudes(Piece piece, const GLOBAL u8* echoes, const GLOBAL Real* gains, GLOBAL Real* cleaned,
        GLOBAL u64* tally) {
    Tile tile = tile_of(&piece);
    u64 frame_offset = piece.extra[0] + (piece.frame_origin + piece.frame_lead + tile.frame) * piece.extra[1];
    u32 at = tile.start + THREAD_ID;
    if (at < tile.first) at += BLOCK_SIZE;
    u64 along = piece.first_column + (at - tile.first);
    u64 row = piece.first_row + along / piece.columns, column = along % piece.columns;
    u64 rows_on = BLOCK_SIZE / piece.columns, columns_on = BLOCK_SIZE % piece.columns;
    u32 nans = 0, infinities = 0, negatives = 0;
    for (u32 end = min(tile.end, tile.start + TILE); at < end; at += BLOCK_SIZE) {
        const GLOBAL u8* from = echoes + (i64)(frame_offset + row * piece.extra[2] + column * piece.extra[3]);
        Real value = IS_COMPLEX ? modulus(load_part(from), load_part(from + PART_SIZE)) : load_part(from);
        Real magnitude = HAS_GAINS ? fabs(value) * gains[row] : fabs(value), infinity = two_to(BIAS + 1);
        bool is_finite = magnitude < infinity, is_infinite = magnitude == infinity;
        nans += !is_finite && !is_infinite, infinities += is_infinite, negatives += is_finite && value < 0;
        cleaned[piece.pixel_origin + at] = is_finite ? magnitude : is_infinite ? INFINITY_MARK : NAN_MARK;
        row += rows_on, column += columns_on;
        if (column >= piece.columns) row++, column -= piece.columns;
    }
    if (nans) atomic_add_u64(tally, nans);
    if (infinities) atomic_add_u64(tally + 1, infinities);
    if (negatives) atomic_add_u64(tally + 2, negatives);
}
