// The product of narrow factors in plain f64, where each product is exact and only the additions round.
//
// Let u = 2^-53, and P be the product of the two lines' norms, which is at least the sum of the products' magnitudes. A *leg* of the
// depth has LEG additions, in any order. Each result is at most the sum at the start of the leg, plus the magnitudes of the leg's
// products, and loses at most u of that. So the error is at most u LEG (P + the magnitudes of the sums at the start of every leg). A thread
// tracks only the greatest of its own sums, and none is above P. A split is at most 2^30 deep, so the terms in u^2 are below 2^-20 of this.
//
// If a line's elements are all multiples of a power of two, so is every sum of products, and below 2^53 such units nothing is lost.

#define LEG 64

typedef struct {
    double squares;
    // One less than the bits of an f32 that is at most the least set bit of any element. Zeros go to the top.
    u32 least;
} Survey;

INLINE void survey_line(LOCAL const Stage* stage, Survey* survey) {
    float squares = 0.0f;
    UNROLL for (u32 nth = 0; nth < DEPTH / 4; nth++) {
        Quad quad = QUAD(stage, THREAD_ID, 0, nth);
        UNROLL for (int k = 0; k < 4; k++) {
            u32 bits = f32_to_bits(quad.at[k]);
            squares = fma(quad.at[k], quad.at[k], squares);
            // Clearing a bit of the exponent, in a power of two, takes away no more than the element.
            survey->least = min(survey->least, f32_to_bits(fabs(quad.at[k]) - fabs(f32_from_bits(bits & (bits - 1)))) - 1);
        }
    }
    survey->squares += squares;
}

typedef struct {
    // At least its norm; and the same in units of its least bit.
    double norm, units;
} Line;

// A stage's squares are within DEPTH 2^-24 of their sum, and each may have lost 2^-150 in underflow.
INLINE Line line_from(Survey survey, u32 depth) {
    double norm = sqrt(survey.squares * (1.0 + 0x1p-16) + depth * 0x1p-149);
    Line line = {norm, norm / f32_from_bits(survey.least + 1)}, zeros = {0.0, 0.0};
    return survey.least == ~0u ? zeros : line;
}

INLINE void store_share(LOCAL Stage* stage, Factor factor, u32 first_line, const Bits* share) {
    u32 together = !factor.is_along_depth && SHARE(factor.lines) >= 4 ? 4 : 1;
    UNROLL for (u32 nth = 0; nth < SHARE(factor.lines); nth += together) {
        Quad quad;
        UNROLL for (u32 k = 0; k < together; k++) {
            quad.at[k] = factor.kind >= KIND_FLOAT ? to_f32(share[nth + k], factor.kind, factor.size) : (float)(i32)to_integer(share[nth + k], factor.kind, factor.size);
        }
        u32 line = line_of(factor, 0) + lines_on(factor, nth) % 8, further = first_line + lines_on(factor, nth) / 8 * 8, place = place_of(factor, nth);
        if (together == 4) QUAD(stage, line, further, place / 4) = quad;
        else QUAD(stage, line, further, place / 4).at[place % 4] = quad.at[0];
    }
}

// Stores the share that has arrived, and asks for the one after it, from which `left` elements are left.
INLINE void pass_on(Factor* factor, u32 first_line, Bits* share, LOCAL Stage* stage, int left) {
    store_share(stage, *factor, first_line, share);
    load_share(factor, left, share);
}

INLINE double peak_of(Sums sums) {
    float peak = 0.0f;
    EACH_OWN(i, j) peak = raised(peak, sums[i][j]);
    return above(f32_to_bits(peak));
}

RESIDENT_KERNEL(RESIDENT) rough(PARAMETERS(Job)) {
    SHARED union {
        Stage stages[2];
        struct {
            Line lines[LINES];
            Retries retries;
            Ball balls[BLOCK_SIZE];
        } after;
    } shared;
    const Job* job = &given;
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();
    // The other blocks mark it only at their end. Were a mark lost here, `settle` would do the work.
    if (THREAD_ID == 0 && job->first_block + BLOCK_ID == 0) scratch[job->crowded] = 0;

    Tile tile = tile_at(job, scratch, job->first_block + BLOCK_ID);
    Factor a = first_factor(job, tile, values), b = second_factor(job, tile, second);
    Bits a_share[SHARE(ROWS)], b_share[SHARE(COLUMNS)];
    Sums sums;
    EACH_OWN(i, j) sums[i][j] = 0.0;
    Survey survey = {0.0, ~0u};
    double peaks = 0.0;
    load_share(&a, tile.depth, a_share), load_share(&b, tile.depth, b_share);
    pass_on(&a, 0, a_share, shared.stages, (int)tile.depth - DEPTH), pass_on(&b, ROWS, b_share, shared.stages, (int)tile.depth - DEPTH);
    BARRIER();
    // Warps w and w + 4 share a tensor core, so one loads while the other multiplies.
    bool loads_first = THREAD_ID < BLOCK_SIZE / 2;
    ROLLED for (u32 done = 0; done < tile.depth; done += DEPTH) {
        LOCAL Stage *stage = shared.stages + done / DEPTH % 2, *next = shared.stages + (1 - done / DEPTH % 2);
        int left = (int)(tile.depth - done) - 2 * DEPTH;
        if (loads_first) {
            pass_on(&a, 0, a_share, next, left), pass_on(&b, ROWS, b_share, next, left);
            if (LINES == BLOCK_SIZE || THREAD_ID < LINES) survey_line(stage, &survey);
        }
        multiply_stage(stage, sums);
        if (!loads_first) {
            pass_on(&a, 0, a_share, next, left), pass_on(&b, ROWS, b_share, next, left);
            if (LINES == BLOCK_SIZE || THREAD_ID < LINES) survey_line(stage, &survey);
        }
        if ((done + DEPTH) % LEG == 0) peaks += peak_of(sums);
        BARRIER();
    }
    if (THREAD_ID < LINES) shared.after.lines[THREAD_ID] = line_from(survey, tile.depth);
    if (THREAD_ID == 0) shared.after.retries.len = 0;
    BARRIER();

    // A bit for each of its own entries.
    u64 undecided = 0;
    double leg = min(tile.depth, (u32)LEG) * 0x1.001p-53, legs = tile.depth / LEG;
    Offsets own = entry_of(job, tile, own_row(0), own_column(0));
    EACH_OWN(i, j) {
        Line row = shared.after.lines[own_row(i)], column = shared.after.lines[ROWS + own_column(j)];
        double norms = row.norm * column.norm, most = norms * legs, error = (norms + (peaks < most ? peaks : most)) * leg;
        Ball sum = ball(sums[i][j], 0.0, (row.units * column.units < 0x1p53) | !is_finite(sums[i][j]) ? 0.0 : error);
        Offsets at = advance(advance(own, job->rows.step, 8 * i), job->columns.step, 8 * (j / 2) + j % 2);
        bool is_inside = (own_row(i) < tile.rows) & (own_column(j) < tile.columns);
#if SPLIT
        Partial partial = {sum.high, sum.error};
        if (is_inside) PARTIAL_IN(tile, own_row(i), own_column(j)) = partial;
#else
        undecided |= (u64)store_entry(mask, out, at, is_inside, sum, true) << (i * OWN_COLUMNS + j);
#endif
    }
    if (!SPLIT) follow_up(job, values, second, mask, out, scratch, tile, undecided, &shared.after.retries, shared.after.balls);
}
