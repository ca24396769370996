// The product of any factors, to about twice the precision of f64, or if it is DEEP to three times that. If it REFINES, it takes only the
// tiles that the pass before it left crowded. truesum-matrix/src/fine.rs explains the method, and derives the bound.

#define OWN_ROWS (ROWS / 16)
#define OWN_COLUMNS (COLUMNS / 16)
#define OWN_ROW(i) (THREAD_ID / 16 + 16 * (i))
#define OWN_COLUMN(j) (THREAD_ID % 16 + 16 * (j))
#define IS_INSIDE(i, j) (OWN_ROW(i) < tile.rows && OWN_COLUMN(j) < tile.columns)

// The stages whose loads are under way at once in a survey.
#define SURVEYED 6

// The columns follow the rows. One more keeps a line's elements in different banks.
typedef struct {
    double at[DEPTH][LINES + 1];
} Stage;

// Of a line's finite elements: at least their norm, and at most their least set bit.
typedef struct {
    double norm, least;
} Line;

#define EACH_SHARED(factor, nth) UNROLL for (u32 nth = 0; nth < SHARE((factor).lines); nth++)
#define CELL(factor, first_line, nth) stage->at[place_of(factor, nth)][(first_line) + line_of(factor, nth)]

// This thread's share of the next stage. If CENTRED, each line has a pivot to subtract.
INLINE void read_share(Factor* factor, int left, const GLOBAL double* pivots, double* share) {
    Bits bits[SHARE(ROWS)];
    load_share(factor, left, bits);
    EACH_SHARED(*factor, nth) {
        share[nth] = to_f64(bits[nth], factor->kind, factor->size);
        if (CENTRED && (int)nth < count_present(*factor, left)) share[nth] -= pivots[line_of(*factor, nth)];
    }
}

// Every thread must call it.
INLINE void survey_lines(Factor factor, u32 depth, const GLOBAL double* pivots, LOCAL Stage* stage, LOCAL Line* lines) {
    // Of upper halves. Zeros go to the top of `leasts`.
    u32 peaks[SHARE(ROWS)], leasts[SHARE(ROWS)];
    double squares[SHARE(ROWS)];
    EACH_SHARED(factor, nth) squares[nth] = 0.0, peaks[nth] = 0, leasts[nth] = ~0u;
    ROLLED for (int left = depth; left > 0; left -= SURVEYED * DEPTH) {
        double shares[SURVEYED][SHARE(ROWS)];
        UNROLL for (int ahead = 0; ahead < SURVEYED; ahead++) read_share(&factor, left - ahead * DEPTH, pivots, shares[ahead]);
        UNROLL for (int ahead = 0; ahead < SURVEYED; ahead++) {
            EACH_SHARED(factor, nth) {
                u64 bits = f64_to_bits(shares[ahead][nth]) << 1 >> 1;
                if (bits >> 52 == 0x7ff) bits = 0;
                double x = f64_from_bits(bits);
                squares[nth] = fma(x, x, squares[nth]), peaks[nth] = max(peaks[nth], upper_half(x));
                leasts[nth] = min(leasts[nth], (u32)((f64_to_bits(x - f64_from_bits(bits & (bits - 1))) - 1) >> 32));
            }
        }
    }
    // The places of a line are joined through the stage, one quantity at a time.
    double all[3] = {0.0, 0.0, INFINITE};
    UNROLL for (int which = 0; which < 3; which++) {
        BARRIER();
        EACH_SHARED(factor, nth) {
            double least = leasts[nth] == ~0u ? INFINITE : f64_from_bits((u64)leasts[nth] << 32);
            CELL(factor, 0, nth) = which == 0 ? squares[nth] : which == 1 ? above(peaks[nth]) : least;
        }
        BARRIER();
        ROLLED for (int k = 0; k < DEPTH && THREAD_ID < factor.lines; k++) {
            double x = stage->at[k][THREAD_ID];
            all[which] = which == 0 ? all[0] + x : which == 1 ? fmax(all[1], x) : fmin(all[2], x);
        }
    }
    Line line = {fmin(sqrt(all[0]) + 0x1p-500, sqrt((double)depth) * all[1]), all[2]};
    if (THREAD_ID < factor.lines) lines[THREAD_ID] = line;
    BARRIER();
}

INLINE double middle_offset_for(double offset, u32 depth) { return offset_for(offset * (depth * 0x1p-52)); }

// Adds to a sum that is the greater, and returns exactly what that lost.
INLINE double add_below(double* sum, double x) {
    double before = *sum;
    *sum += x;
    return x - (*sum - before);
}

typedef struct {
    double high, middle, low;
    float peak;
} Entry;

INLINE Entry opened(Line row, Line column, u32 depth) {
    double offset = offset_for(row.norm * column.norm);
    Entry entry = {offset, middle_offset_for(offset, depth), 0.0, 0.0f};
    return entry;
}

INLINE void add_product(Entry* entry, double x, double y) {
    if (DEEP) {
        Ball product = two_product(x, y);
        double from_high = add_below(&entry->middle, add_below(&entry->high, product.high));
        entry->low += from_high + add_below(&entry->middle, product.low);
    } else {
        double high = fma(x, y, entry->high);
        entry->low += fma(x, y, entry->high - high), entry->high = high;
    }
    entry->peak = raised(entry->peak, entry->low);
}

INLINE Sum closed(Entry entry, Line row, Line column, u32 depth) {
    if (!(row.norm * column.norm < BALL_HUGE * 0x1p-30)) return sum_of(0.0, undecidable());
    if (!is_finite(entry.high)) return sum_of(entry.high, exactly(0.0));
    Entry start = opened(row, column, depth);
    double unit = row.least * column.least, peak = above(f32_to_bits(entry.peak));
    double error = unit >= BALL_UNDERFLOW && peak < unit * 0x1p51 ? 0.0 : peak * (depth * 3.0 * 0x1p-53) + BALL_UNDERFLOW;
    return sum_of(entry.high - start.high, DEEP ? ball(entry.middle - start.middle, entry.low, error) : ball(entry.low, 0.0, error));
}

RESIDENT_KERNEL(RESIDENT) fine(PARAMETERS(Job)) {
    SHARED Stage stage[1];
    SHARED Line lines[LINES];
    SHARED u32 all_undecided;
    const Job* job = &given;
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();
    if (!REFINES && THREAD_ID == 0 && BLOCK_ID == 0) scratch[job->crowded] = 0;
    u64 tiles = REFINES && scratch[job->crowded] != MARK ? 0 : job->tiles;
    ROLLED for (u64 index = BLOCK_ID; index < tiles; index += job->blocks) {
        Tile tile = tile_at(job, scratch, index);
        if (THREAD_ID == 0) all_undecided = 0;
#if REFINES && !SPLIT
        u32 undecided = 0;
        EACH_OWN(i, j) undecided += IS_INSIDE(i, j) && is_undecided(out, entry_of(job, tile, OWN_ROW(i), OWN_COLUMN(j)));
        BARRIER();
        add_together(&all_undecided, undecided);
        BARRIER();
        if (!is_crowd(all_undecided, tile.rows * tile.columns)) tile.rows = tile.columns = tile.depth = 0;
#endif
        Factor a = first_factor(job, tile, values), b = second_factor(job, tile, second);
        const GLOBAL double *a_pivots = (const GLOBAL double*)mask + tile.first_row, *b_pivots = (const GLOBAL double*)mask + job->rows.len + tile.first_column;
        survey_lines(a, tile.depth, a_pivots, stage, lines), survey_lines(b, tile.depth, b_pivots, stage, lines + ROWS);

        Entry entries[OWN_ROWS][OWN_COLUMNS];
        EACH_OWN(i, j) entries[i][j] = opened(lines[OWN_ROW(i)], lines[ROWS + OWN_COLUMN(j)], tile.depth);
        ROLLED for (int left = tile.depth; left > 0; left -= DEPTH) {
            double a_share[SHARE(ROWS)], b_share[SHARE(COLUMNS)];
            read_share(&a, left, a_pivots, a_share), read_share(&b, left, b_pivots, b_share);
            BARRIER();
            EACH_SHARED(a, nth) CELL(a, 0, nth) = a_share[nth];
            EACH_SHARED(b, nth) CELL(b, ROWS, nth) = b_share[nth];
            BARRIER();
            UNROLL_BY_FOUR for (int k = 0; k < DEPTH; k++) {
                EACH_OWN(i, j) add_product(&entries[i][j], stage->at[k][OWN_ROW(i)], stage->at[k][ROWS + OWN_COLUMN(j)]);
            }
        }
        u32 left_over = 0;
        EACH_OWN(i, j) {
            if (!IS_INSIDE(i, j)) continue;
            Sum sum = closed(entries[i][j], lines[OWN_ROW(i)], lines[ROWS + OWN_COLUMN(j)], tile.depth);
#if SPLIT
            PARTIAL_IN(tile, OWN_ROW(i), OWN_COLUMN(j)) = sum;
#else
            Offsets at = entry_of(job, tile, OWN_ROW(i), OWN_COLUMN(j));
            if (!REFINES || is_undecided(out, at)) left_over += finish_entry(job, mask, out, scratch, at, ball_of(sum));
#endif
        }
        if (!REFINES) add_together(&all_undecided, left_over);
        BARRIER();
        if (!REFINES && THREAD_ID == 0 && is_crowd(all_undecided, tile.rows * tile.columns)) scratch[job->crowded] = MARK;
    }
}
