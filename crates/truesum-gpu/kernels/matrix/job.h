// What the kernels of a matrix product are told, and how they cut it into tiles. The host's side is src/matrix/job.rs.
//
// A *line* is a row of the first factor or a column of the second. A tile has ROWS by COLUMNS entries, and its block takes DEPTH
// elements of each line at a time, which is a *stage*. The bias is in the mask's place.

typedef struct {
    Header header;
    Loop batches;
    Dim rows, columns, depth;
    // The tiles of one matrix, and of all with their splits. A split has `split_depth` elements of each line.
    u64 row_tiles, column_tiles, tiles, splits, split_depth;
    // Of this launch.
    u64 first_block, blocks;
    u64 entries;
    // Places in scratch memory. `crowded` is a byte, which is MARK if many entries of some tile were undecided.
    u64 partials, pieces, lines, crowded, marks, tallies;
} Job;

typedef char job_matches_the_host[sizeof(Job) == JOB_BYTES ? 1 : -1];

#define LINES (ROWS + COLUMNS)
// Over a thread's own entries of the tile.
#define EACH_OWN(i, j) UNROLL for (int i = 0; i < OWN_ROWS; i++) UNROLL for (int j = 0; j < OWN_COLUMNS; j++)
// Blocks that run together take so many rows of tiles, and then share what they read.
#define BAND 8

typedef struct {
    // Of its first entry, and the first elements of that entry's lines.
    Offsets at;
    u64 first_row, first_column, first_entry, split;
    // How much of it is inside the matrices.
    u32 rows, columns, depth;
} Tile;

INLINE Tile tile_at(const Job* job, const GLOBAL u8* scratch, u64 index) {
    u64 outer = divide(index, job->row_tiles * job->column_tiles), place = index - outer * job->row_tiles * job->column_tiles;
    u64 matrix = divide(outer, job->splits), band = divide(place, BAND * job->column_tiles) * BAND;
    u64 height = lesser(BAND, job->row_tiles - band), in_band = place - band * job->column_tiles, column = divide(in_band, height);
    Tile tile;
    tile.first_row = (band + in_band - column * height) * ROWS, tile.first_column = column * COLUMNS, tile.split = outer - matrix * job->splits;
    tile.first_entry = (matrix * job->columns.len + tile.first_column) * job->rows.len + tile.first_row;
    tile.at = advance(locate(job->header.start, job->batches, scratch, matrix), job->depth.step, tile.split * job->split_depth);
    tile.at = advance(advance(tile.at, job->rows.step, tile.first_row), job->columns.step, tile.first_column);
    tile.rows = (u32)lesser(ROWS, job->rows.len - tile.first_row), tile.columns = (u32)lesser(COLUMNS, job->columns.len - tile.first_column);
    tile.depth = (u32)lesser(job->split_depth, job->depth.len - tile.split * job->split_depth);
    return tile;
}

INLINE Offsets entry_of(const Job* job, Tile tile, u32 row, u32 column) {
    return advance(advance(tile.at, job->rows.step, row), job->columns.step, column);
}
