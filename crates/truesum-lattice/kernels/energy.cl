// Every term of each board in one pass. The twin of `sums_of_rows` in src/energy.rs.

enum { SUM, SYMMETRY_SUM, BINARIZE_SUM, COUPLING_SUM, FIELD_SUM, CENTER_SUM };

INLINE float squared(float weight, float a, float b) { return weight * ((a - b) * (a - b)); }

INLINE void add_cell(const Job* job, LOCAL u32* sums, const GLOBAL float* board, const GLOBAL float* field, Cell cell) {
    float x = board[cell.at];
    add_term(sums, SUM, x);
    ROLLED for (int mirror = LEFT_RIGHT; mirror <= QUARTER_BACK; mirror++) {
        u32 other = HAS(mirror) ? image(job, cell, mirror) : 0;
        if (other > cell.at) add_term(sums, SYMMETRY_SUM, squared(job->symmetry, x, board[other]));
    }
    if (job->binarize != 0.0f) add_term(sums, BINARIZE_SUM, job->binarize * (x * (1.0f - x)));
    if (HAS(COUPLING)) {
        add_term(sums, COUPLING_SUM, squared(job->coupling, x, board[right_of(job, cell)]));
        add_term(sums, COUPLING_SUM, squared(job->coupling, x, board[below(job, cell)]));
    }
    if (HAS(FIELD)) add_term(sums, FIELD_SUM, field[cell.at] * x);
    if (cell.at == job->center) add_term(sums, CENTER_SUM, squared(job->center_weight, x, job->center_target));
}

KERNEL energy(BOARD_PARAMETERS, const GLOBAL float* boards, GLOBAL u64* totals) {
    SHARED u32 sums[BLOCK_SUMS_WORDS];
    u64 board = BLOCK_ID / job.tiles;
    clear_sums(sums);
    BARRIER();
    for (Cell cell = first_cell(&job, TILE); cell.at < end_of_tile(&job); cell = next_cell(&job, cell)) {
        add_cell(&job, sums, boards + board * job.cells, field, cell);
    }
    BARRIER();
    flush_sums(sums, totals + board * SUMS * SUM_WORDS);
}
