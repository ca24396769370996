// Cuts the factors into slices. A block takes a strip, and its warps take turns over the legs.

#define WARPS (BLOCK_SIZE / 32)
#define EACH_ELEMENT(side, nth) UNROLL for (u32 side = 0; side < 2; side++) UNROLL for (u32 nth = 0; nth < DEPTH / 4; nth++)

// The high slices of a leg are multiples of a unit, which is from 2^-26.5 to 2^-25.5 of the leg's norm. Rounding to it moves the norm
// by under sqrt(DEPTH) units, and the margin here is over 40. So the magnitudes of two legs' high products add up to less than 2^53 times
// the product of their units, and those products have an exact sum in any order. No unit is so small that they underflow.
INLINE double unit_for(double squares) {
    int exponent = (int)(f64_to_bits(fmax(squares * (1.0 + 0x1p-20), BALL_TINY)) >> 52 & 0x7ff) - 1023;
    return two_to((exponent - 51) >> 1);
}

// At most the value of its least set bit. In a power of two it clears a bit of the exponent, which gives a little less.
INLINE double least_bit(double x) {
    u64 bits = f64_to_bits(fabs(x));
    return bits == 0 ? INFINITE : fabs(x) - f64_from_bits(bits & (bits - 1));
}

INLINE void store_pairs(GLOBAL Pair* to, double slices[2][DEPTH / 4], u32 first, bool is_row) {
    double across = slices[1][first], along = slices[0][first + 1];
    Pair early = {{slices[0][first], is_row ? across : along}}, late = {{is_row ? along : across, slices[1][first + 1]}};
    to[THREAD_ID % 32] = early, to[32 + THREAD_ID % 32] = late;
}

KERNEL slice(PARAMETERS(Job)) {
    SHARED double leg_squares[2][BLOCK_SIZE];
    // Of each thread's own elements, with squares for the norms.
    SHARED Line surveys[2][BLOCK_SIZE];
    const Job* job = &given;
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();
    u64 strip = job->first_block + BLOCK_ID, matrix = divide(strip, STRIPS), line = (strip - matrix * STRIPS) * 16 + THREAD_ID % 32 / 4;
    if (THREAD_ID == 0 && strip == 0) scratch[job->crowded] = 0;
    bool is_row = line < job->row_tiles * ROWS;
    if (!is_row) line -= job->row_tiles * ROWS;
    Dim lines = is_row ? job->rows : job->columns;
    Offsets start = locate(job->header.start, job->batches, scratch, matrix);

    Line own[2] = {{0.0, 0.0, INFINITE}, {0.0, 0.0, INFINITE}};
    ROLLED for (u32 done = 0; done < job->split_depth; done += WARPS * DEPTH) {
        u32 first = done + THREAD_ID / 32 * DEPTH;
        double highs[2][DEPTH / 4], lows[2][DEPTH / 4], squares[2] = {0.0, 0.0};
        EACH_ELEMENT(side, nth) {
            u32 place = first + 4 * nth + THREAD_ID % 4;
            Offsets at = advance(advance(start, lines.step, line + 8 * side), job->depth.step, place);
            bool is_inside = line + 8 * side < lines.len && place < job->depth.len;
            lows[side][nth] = is_row ? to_f64(is_inside ? load_bits(values + at.values, INPUT_SIZE) : 0, INPUT_KIND, INPUT_SIZE)
                                     : to_f64(is_inside ? load_bits(second + at.second, SECOND_SIZE) : 0, SECOND_KIND, SECOND_SIZE);
        }
        EACH_ELEMENT(side, nth) squares[side] = fma(lows[side][nth], lows[side][nth], squares[side]);
        UNROLL for (u32 side = 0; side < 2; side++) leg_squares[side][THREAD_ID] = squares[side], own[side].norm += squares[side];
        BARRIER_OF(32);
        UNROLL for (u32 side = 0; side < 2; side++) {
            LOCAL const double* four = leg_squares[side] + THREAD_ID / 4 * 4;
            squares[side] = (four[0] + four[1]) + (four[2] + four[3]);
        }
        BARRIER_OF(32);
        EACH_ELEMENT(side, nth) {
            double x = lows[side][nth], rounder = unit_for(squares[side]) * ROUNDER, high = (x + rounder) - rounder, low = x - high;
            highs[side][nth] = high, lows[side][nth] = low;
            own[side].low_norm = fma(low, low, own[side].low_norm), own[side].least = fmin(own[side].least, least_bit(x));
        }
        UNROLL for (u32 piece = 0; piece < LEG_PIECES; piece++) {
            GLOBAL Piece* to = PIECES_OF(strip) + first / 8 + piece;
            if (first < job->split_depth) store_pairs(to->highs[0], highs, 2 * piece, is_row), store_pairs(to->lows[0], lows, 2 * piece, is_row);
        }
    }
    surveys[0][THREAD_ID] = own[0], surveys[1][THREAD_ID] = own[1];
    BARRIER();
    if (THREAD_ID < 16) {
        Line all = {0.0, 0.0, INFINITE};
        UNROLL_BY_FOUR for (u32 nth = 0; nth < 4 * WARPS; nth++) {
            Line part = surveys[THREAD_ID / 8][nth / 4 * 32 + THREAD_ID % 8 * 4 + nth % 4];
            all.norm += part.norm, all.low_norm += part.low_norm, all.least = fmin(all.least, part.least);
        }
        // The squares that underflowed are below this.
        all.norm = sqrt(all.norm) + 0x1p-500, all.low_norm = sqrt(all.low_norm) + 0x1p-500;
        LINES_OF(strip)[THREAD_ID] = all;
    }
}
