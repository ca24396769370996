// The product of wide factors on the tensor cores, from their slices. With x = xh + xl and y = yh + yl, a product is xh yh + xh yl + xl y.
//
// A leg's high products have an exact sum, as slice.cl shows. The other two go into a low sum, where they round. After each leg, both sums
// are carried into a total. That starts from an offset, so its last place q never changes, and the low sum keeps what is left, which is below q.
//
// Let u = 2^-53, and L be the sum of the magnitudes of a leg's low products. Each of its 2 DEPTH additions loses at most u (L + q), and the
// carry at most u (L + 3 q). Over all the legs, the L add up to at most |xh| |yl| + |xl| |y|. The depth is at most 2^30, so the terms in u^2
// and the norms' own errors are below 2^-20 of this. So is any underflow, since q is above 2^-850.
//
// The low sum and all that is added to it are multiples of the product of the lines' least bits. None is above L + 2 q, so nothing is
// lost if L + q is under 2^51 such units.

INLINE void carry(double* total, double high, double* low) {
    double before = *total;
    *total += high + *low;
    *low += high - (*total - before);
}

// The pointers are to one piece of the warp's first strips. The next strips are `apart` pieces further.
#if HAS_F64_MMA

INLINE void multiply_rows(Sums sums, int i, int j, const Pair (*rows)[32], Pair column) {
    Pair early = rows[0][THREAD_ID % 32], late = rows[1][THREAD_ID % 32];
    double upper[2] = {early.at[0], late.at[0]}, lower[2] = {early.at[1], late.at[1]};
    multiply_patch(sums[i] + j, sums[i + 1] + j, upper, lower, column.at);
}

INLINE void multiply_piece(const Piece* rows, const Piece* columns, u64 apart, Sums highs, Sums lows) {
    UNROLL for (int i = 0; i < OWN_ROWS; i += 2) {
        UNROLL for (int j = 0; j < OWN_COLUMNS; j += 2) {
            const Piece *row = rows + i / 2 * apart, *column = columns + j / 4 * apart;
            Pair high = column->highs[j / 2 % 2][THREAD_ID % 32], low = column->lows[j / 2 % 2][THREAD_ID % 32];
            Pair whole = {{high.at[0] + low.at[0], high.at[1] + low.at[1]}};
            multiply_rows(lows, i, j, row->highs, low), multiply_rows(highs, i, j, row->highs, high), multiply_rows(lows, i, j, row->lows, whole);
        }
    }
}

#else

INLINE void multiply_piece(const GLOBAL Piece* rows, const GLOBAL Piece* columns, u64 apart, Sums highs, Sums lows) {
    EACH_OWN(i, j) {
        const GLOBAL Piece *row = rows + i / 2 * apart, *column = columns + j / 4 * apart;
        ROLLED for (u32 k = 0; k < 8; k++) {
            u32 x = own_row(i) % 8 * 4 + k / 2, y = own_column(j) % 8 * 4 + k / 2;
            double x_high = row->highs[k % 2][x].at[i % 2], x_low = row->lows[k % 2][x].at[i % 2];
            double y_high = column->highs[j / 2 % 2][y].at[k % 2], y_low = column->lows[j / 2 % 2][y].at[k % 2];
            highs[i][j] = fma(x_high, y_high, highs[i][j]), lows[i][j] = fma(x_low, y_high + y_low, fma(x_high, y_low, lows[i][j]));
        }
    }
}

#endif

// `most` is at least the sum of L + q over the legs, since q is below 2^-52 of the offset. Its factor has one u to spare, for the lesser terms.
INLINE Ball closed(double total, double low, Line row, Line column, double legs) {
    double norms = row.norm * column.norm, offset = offset_for(norms), unit = row.least * column.least;
    double most = (row.norm + row.low_norm) * column.low_norm + row.low_norm * column.norm + legs * offset * 0x1p-52;
    double error = most < unit * 0x1p51 ? 0.0 : most * ((2 * DEPTH + 4) * 0x1p-53);
    return norms < BALL_HUGE * 0x1p-30 ? ball(total - offset, low, error) : undecidable();
}

RESIDENT_KERNEL(RESIDENT) sliced(PARAMETERS(Job)) {
    SHARED Retries retries;
    SHARED Ball balls[BLOCK_SIZE];
    const Job* job = &given;
    if (THREAD_ID == 0) retries.len = 0;
    BARRIER();
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();
    u64 index = job->first_block + BLOCK_ID, first_strip = divide(index, job->row_tiles * job->column_tiles) * STRIPS;
    Tile tile = tile_at(job, scratch, index);
    u64 row_strip = first_strip + tile.first_row / 16, column_strip = first_strip + (job->row_tiles * ROWS + tile.first_column) / 16;
    const GLOBAL Line *row_lines = LINES_OF(row_strip), *column_lines = LINES_OF(column_strip);
    Sums totals, lows;
    EACH_OWN(i, j) totals[i][j] = offset_for(row_lines[own_row(i)].norm * column_lines[own_column(j)].norm), lows[i][j] = 0.0;

    const GLOBAL Piece *rows = PIECES_OF(row_strip + WARP_ROW / 16), *columns = PIECES_OF(column_strip + WARP_COLUMN / 16);
    u32 legs = (u32)job->split_depth / DEPTH;
    ROLLED for (u32 leg = WARP_ROW < tile.rows && WARP_COLUMN < tile.columns ? 0 : legs; leg < legs; leg++, rows += LEG_PIECES, columns += LEG_PIECES) {
        Sums highs;
        EACH_OWN(i, j) highs[i][j] = 0.0;
        UNROLL for (int piece = 0; piece < LEG_PIECES; piece++) multiply_piece(rows + piece, columns + piece, job->split_depth / 8, highs, lows);
        EACH_OWN(i, j) carry(&totals[i][j], highs[i][j], &lows[i][j]);
    }

    u64 undecided = 0;
    Offsets own = entry_of(job, tile, own_row(0), own_column(0));
    EACH_OWN(i, j) {
        Ball sum = closed(totals[i][j], lows[i][j], row_lines[own_row(i)], column_lines[own_column(j)], legs);
        Offsets at = advance(advance(own, job->rows.step, 8 * i), job->columns.step, 8 * (j / 2) + j % 2);
        undecided |= (u64)store_entry(mask, out, at, (own_row(i) < tile.rows) & (own_column(j) < tile.columns), sum, false) << (i * OWN_COLUMNS + j);
    }
    follow_up(job, values, second, mask, out, scratch, tile, undecided, &retries, balls);
}
