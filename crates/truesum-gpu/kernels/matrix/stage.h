// Multiplies a stage of f32 in f64: on the tensor cores, where there are any, and else in plain arithmetic.

typedef struct __attribute__((aligned(16))) {
    float at[4];
} Quad;

// The columns follow the rows.
typedef struct {
    Quad quads[DEPTH / 16][LINES][4];
} Stage;

// The quads of a line are shuffled, so that neighbouring lines keep theirs in different banks. Lines a multiple of eight `further`
// on are shuffled alike.
#define QUAD(stage, line, further, nth) (stage)->quads[(nth) / 4][(line) + (further)][(nth) % 4 ^ (line) / 2 % 4]

#if HAS_F64_MMA

// The order of a line's elements is free, so each thread supplies the four of one quad. Unrolled, the outer loop would spill registers.
INLINE void multiply_stage(LOCAL const Stage* stage, Sums sums) {
    ROLLED for (u32 first = 0; first < DEPTH / 4; first += 4) {
        Quad columns[PATCHES_ACROSS];
        UNROLL for (int j = 0; j < PATCHES_ACROSS; j++) columns[j] = QUAD(stage, THREAD_ID % 32 / 4, ROWS + WARP_COLUMN + 8 * j, first + THREAD_ID % 4);
        UNROLL for (int i = 0; i < OWN_ROWS; i += 2) {
            Quad upper = QUAD(stage, THREAD_ID % 32 / 4, WARP_ROW + 8 * i, first + THREAD_ID % 4);
            Quad lower = QUAD(stage, THREAD_ID % 32 / 4, WARP_ROW + 8 * i + 8, first + THREAD_ID % 4);
            UNROLL for (int k = 0; k < 4; k += 2) {
                UNROLL for (int j = 0; j < PATCHES_ACROSS; j++) multiply_patch(sums[i] + 2 * j, sums[i + 1] + 2 * j, upper.at + k, lower.at + k, columns[j].at + k);
            }
        }
    }
}

#else

INLINE void multiply_stage(LOCAL const Stage* stage, Sums sums) {
    ROLLED for (u32 nth = 0; nth < DEPTH / 4; nth++) {
        UNROLL for (int i = 0; i < OWN_ROWS; i++) {
            Quad row = QUAD(stage, own_row(i), 0, nth);
            UNROLL for (int j = 0; j < OWN_COLUMNS; j++) {
                Quad column = QUAD(stage, own_column(j), ROWS, nth);
                UNROLL for (int k = 0; k < 4; k++) sums[i][j] = fma((double)row.at[k], (double)column.at[k], sums[i][j]);
            }
        }
    }
}

#endif
