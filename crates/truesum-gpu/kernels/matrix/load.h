// How a block reads a stage of one factor, whatever its strides. Neighbouring threads take neighbours in memory.

// The elements that each thread takes, of a factor with so many lines in a tile.
#define SHARE(lines) ((lines) * DEPTH / BLOCK_SIZE)

typedef struct {
    // This thread's first element, and the bytes to its next one and to its first of the next stage.
    const GLOBAL u8* first;
    i64 step, stage;
    // The tile's lines, and those that are inside the matrix.
    u32 lines, present;
    bool is_along_depth;
    int kind, size;
} Factor;

// Where a thread's nth element is: the lines from its first one, its line, and its place along the stage.
INLINE u32 lines_on(Factor factor, u32 nth) { return factor.is_along_depth ? nth * (BLOCK_SIZE / DEPTH) : 0; }
INLINE u32 line_of(Factor factor, u32 nth) { return (factor.is_along_depth ? THREAD_ID / DEPTH : THREAD_ID % factor.lines) + lines_on(factor, nth); }

INLINE u32 place_of(Factor factor, u32 nth) {
    return factor.is_along_depth ? THREAD_ID % DEPTH : THREAD_ID / factor.lines * SHARE(factor.lines) + nth;
}

INLINE Factor aimed(Factor factor, i64 line_step, i64 depth_step) {
    factor.first += line_of(factor, 0) * line_step + place_of(factor, 0) * depth_step;
    factor.step = factor.is_along_depth ? line_step * (BLOCK_SIZE / DEPTH) : depth_step, factor.stage = depth_step * DEPTH;
    return factor;
}

INLINE Factor first_factor(const Job* job, Tile tile, const GLOBAL u8* values) {
    Factor factor = {values + tile.at.values, 0, 0, ROWS, tile.rows, FIRST_ALONG_DEPTH, INPUT_KIND, INPUT_SIZE};
    return aimed(factor, job->rows.step.values, job->depth.step.values);
}

INLINE Factor second_factor(const Job* job, Tile tile, const GLOBAL u8* second) {
    Factor factor = {second + tile.at.second, 0, 0, COLUMNS, tile.columns, SECOND_ALONG_DEPTH, SECOND_KIND, SECOND_SIZE};
    return aimed(factor, job->columns.step.second, job->depth.step.second);
}

// How many of this thread's elements are inside the matrix, which are its first ones. It may be more than its share, or negative.
// `left` is the elements of each line from this stage on.
INLINE int count_present(Factor factor, int left) {
    int lines_left = (int)factor.present - (int)line_of(factor, 0), depth_left = left - (int)place_of(factor, 0);
    if (!factor.is_along_depth) return lines_left > 0 ? depth_left : 0;
    return depth_left > 0 ? (lines_left + BLOCK_SIZE / DEPTH - 1) / (BLOCK_SIZE / DEPTH) : 0;
}

// Reads this thread's share of the next stage, with zeros beyond the matrix.
INLINE void load_share(Factor* factor, int left, Bits* share) {
    const GLOBAL u8* at = factor->first;
    int count = count_present(*factor, left);
    UNROLL for (int nth = 0; nth < SHARE((int)factor->lines); nth++, at += factor->step) {
        HIDE_ADDRESS(at);
        share[nth] = nth < count ? (Bits)load_bits(at, factor->size) : 0;
    }
    factor->first += factor->stage;
}
