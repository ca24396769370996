// What `slice` leaves in scratch memory for `sliced`. Each element is cut into a high slice and a low one, whose sum it is.
//
// Each matrix has the rows of all its tiles and then their columns, with zeros beyond its edges. A *strip* is 16 lines, a *piece* is
// eight elements of each line of a strip, and a *leg* is DEPTH elements of a line.

#define LEG_PIECES (DEPTH / 8)
#define STRIPS ((job->row_tiles * ROWS + job->column_tiles * COLUMNS) / 16)

typedef struct __attribute__((aligned(16))) {
    double at[2];
} Pair;

// Each thread of a warp has two elements from each of two lines that are eight apart. A pair is across two rows, but along one
// column, because the tensor cores take them in neighbouring registers so.
typedef struct {
    Pair highs[2][32], lows[2][32];
} Piece;

// At least the norms of a line and of its low slices, and at most its least set bit.
typedef struct {
    double norm, low_norm, least;
} Line;

#define PIECES_OF(strip) ((GLOBAL Piece*)(scratch + job->pieces) + (strip) * (job->split_depth / 8))
#define LINES_OF(strip) ((GLOBAL Line*)(scratch + job->lines) + (strip) * 16)
