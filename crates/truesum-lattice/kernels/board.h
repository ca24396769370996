// What the kernels on boards of f32 share. The host's side is src/kernels.rs.

typedef struct {
    double count_weight, count_target;
    u32 rows, columns, cells;
    // Blocks for each board.
    u32 tiles;
    u32 center;
    // TILE_THREADS cells, as whole rows and the rest.
    u32 rows_on, columns_on;
    u32 terms;
    float symmetry, binarize, coupling, center_weight, center_target;
    // The count's weight and target for WGSL, which has no f64.
    float narrow_count[3];

    // The rest is for relaxing: see src/relax/mod.rs.
    u64 seed;
    i64 target_units;
    u32 first_step, end_step;
    u32 first_board;
    // Of the three slots of each board's state, the one that the launch before filled.
    u32 slot;
    // `pull` is twice the count's weight, and `free` the cells that are not pinned.
    float size, noise, pull, free;
    // Adam's least divisor, and how much of each of its means is data.
    float epsilon, weights[2];
    u32 boards;
} Job;

typedef char job_matches_the_host[sizeof(Job) == JOB_BYTES ? 1 : -1];

#define BOARD_PARAMETERS Job job, const GLOBAL float* field, const GLOBAL float* pins
#define IS_RELAXING (KNOWN_TERMS >= 0)
#define HAS(term) (((IS_RELAXING ? KNOWN_TERMS : job->terms) >> (term) & 1) != 0)
enum { LEFT_RIGHT, TOP_BOTTOM, TRANSPOSE, HALF_TURN, QUARTER_TURN, QUARTER_BACK, COUPLING, FIELD, PINS, ROWS_WRAP, COLUMNS_WRAP };

typedef struct {
    u32 at, row, column;
} Cell;

// A tile is taken by TILE_THREADS threads: a block, or to relax small boards a warp.
#define TILE_ID (BLOCK_ID * (BLOCK_SIZE / TILE_THREADS) + THREAD_ID / TILE_THREADS)
#define RANK (THREAD_ID % TILE_THREADS)

// The thread's first cell, where tiles are `len` cells apart.
INLINE Cell first_cell(const Job* job, u32 len) {
    u32 at = TILE_ID % job->tiles * len + RANK;
    Cell cell = {at, at / job->columns, at % job->columns};
    return cell;
}

INLINE u32 end_of_tile(const Job* job) { return min(job->cells, (TILE_ID % job->tiles + 1) * TILE); }

INLINE Cell next_cell(const Job* job, Cell cell) {
    Cell next = {cell.at + TILE_THREADS, cell.row + job->rows_on, cell.column + job->columns_on};
    if (next.column >= job->columns) next.row++, next.column -= job->columns;
    return next;
}

INLINE u32 image(const Job* job, Cell cell, int mirror) {
    if (mirror == LEFT_RIGHT) return cell.at + job->columns - 1 - 2 * cell.column;
    if (mirror == TOP_BOTTOM) return (job->rows - 1 - cell.row) * job->columns + cell.column;
    if (mirror == HALF_TURN) return job->cells - 1 - cell.at;
    if (mirror == QUARTER_TURN) return cell.column * job->columns + job->rows - 1 - cell.row;
    if (mirror == QUARTER_BACK) return (job->columns - 1 - cell.column) * job->columns + cell.row;
    return cell.column * job->columns + cell.row;
}

// Where there is no such neighbour, it is the cell itself.
INLINE u32 left_of(const Job* job, Cell c) {
    return c.column > 0 ? c.at - 1 : c.at + HAS(COLUMNS_WRAP) * (job->columns - 1);
}
INLINE u32 right_of(const Job* job, Cell c) {
    return c.column + 1 < job->columns ? c.at + 1 : c.at - HAS(COLUMNS_WRAP) * c.column;
}
INLINE u32 above(const Job* job, Cell c) {
    return c.row > 0 ? c.at - job->columns : c.at + HAS(ROWS_WRAP) * (job->cells - job->columns);
}
INLINE u32 below(const Job* job, Cell c) {
    return c.row + 1 < job->rows ? c.at + job->columns : HAS(ROWS_WRAP) ? c.column : c.at;
}

// While boards are relaxed, a cell is its pin, or else what is stored less the shift, within [0, 1].
typedef struct {
    const GLOBAL float* stored;
    const GLOBAL float* pins;
    float shift;
} Source;

INLINE float within_unit(float x) { return fmin(x > 0.0f ? x : 0.0f, 1.0f); }

INLINE float value(const Job* job, Source source, u32 at) {
    if (!IS_RELAXING) return source.stored[at];
    float x = within_unit(source.stored[at] - source.shift);
    return HAS(PINS) && source.pins[at] >= 0.0f ? source.pins[at] : x;
}

INLINE float local_gradient(const Job* job, Source source, const GLOBAL float* field, Cell cell, float x) {
    float gradient = fma(x, -2.0f * job->binarize, job->binarize);
    if (HAS(FIELD)) gradient += field[cell.at];
    UNROLL for (int mirror = LEFT_RIGHT; mirror <= QUARTER_BACK; mirror++) {
        if (HAS(mirror)) gradient = fma(x - value(job, source, image(job, cell, mirror)), 2.0f * job->symmetry, gradient);
    }
    if (HAS(COUPLING)) {
        float across = (x - value(job, source, left_of(job, cell))) + (x - value(job, source, right_of(job, cell)));
        float down = (x - value(job, source, above(job, cell))) + (x - value(job, source, below(job, cell)));
        gradient = fma(across + down, 2.0f * job->coupling, gradient);
    }
    if (cell.at != job->center || job->center_weight == 0.0f) return gradient;
    return fma(x - job->center_target, 2.0f * job->center_weight, gradient);
}
