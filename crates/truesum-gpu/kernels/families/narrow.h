// What the sums and the squares of f32, f16 and bf16 share.

#if INPUT_KIND >= KIND_FLOAT && INPUT_SIZE <= 4

// The f32 exponent fields of the greatest magnitude, and of just below the least that is not zero. The greatest of f32 may
// leave out a NaN.
INLINE void exponents(const Tile* tile, int* highest, int* lowest) {
#if INPUT_SIZE == 2
    // Two at a time. Adding 0x7fff takes one away and sends zero below the rest, so the sign bit is flipped
    // to send it above them.
    u32 greatest = 0, least = ~0u;
    UNROLL for (int e = 0; e < TILE; e += 2) {
        u32 magnitudes = (term(tile, e) | term(tile, e + 1) << 16) & 0x7fff7fff;
        greatest = max_of_halves(greatest, magnitudes);
        least = min_of_halves(least, (magnitudes + 0x7fff7fff) ^ 0x80008000);
    }
    *highest = max(greatest >> 16, greatest & 0xffff) >> (precision_of(INPUT) - 1);
    *lowest = min(least >> 16, least & 0xffff) >> (precision_of(INPUT) - 1);
    if (INPUT_KIND == KIND_FLOAT) *highest = *highest == 31 ? 255 : *highest + 112, *lowest += 112;
#else
    float greatest = 0.0f;
    u32 least = ~0u;
    EACH_ELEMENT(e) {
        float x = to_f32(term(tile, e), INPUT);
        greatest = fmax(greatest, fabs(x));
        least = min(least, 2 * f32_to_bits(x) - 1);
    }
    *highest = f32_to_bits(greatest) >> 23;
    *lowest = least >> 24;
#endif
}

#endif
