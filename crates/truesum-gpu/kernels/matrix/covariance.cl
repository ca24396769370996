// Rounds a block of covariances or correlations, from the estimates of their centred products. The twin of
// truesum-matrix/src/covariance.rs. The host's side is src/matrix/covariance.rs, which says what each array holds.

typedef struct {
    Header header;
    u64 side, first_row, rows, first_column, columns, blocks;
    // The observations, and that less `ddof`.
    double count, freedom;
} Job;

typedef char job_matches_the_host[sizeof(Job) == JOB_BYTES ? 1 : -1];

#define SUM_OF(variable) ((const GLOBAL Ball*)second)[variable]
#define SPREAD_OF(variable) SUM_OF(job->side + (variable))
#define EACH(index, count) ROLLED for (u64 index = (u64)BLOCK_ID * BLOCK_SIZE + THREAD_ID; index < (count); index += job->blocks * BLOCK_SIZE)

// n sum(x y) - sum(x) sum(y).
INLINE Ball comoment(const Job* job, const GLOBAL u8* values, const GLOBAL u8* second, u64 row, u64 column) {
    Ball shift = times(SUM_OF(job->first_row + row), SUM_OF(job->first_column + column));
    Ball products = ((const GLOBAL Ball*)values)[row * job->columns + column];
    return plus(times(products, exactly(job->count)), ball(-shift.high, -shift.low, shift.error));
}

// For a block that starts on the diagonal. `out` is the same memory as `second`.
KERNEL spreads(PARAMETERS(Job)) {
    const Job* job = &given;
    EACH(row, job->rows) ((GLOBAL Ball*)out)[job->side + job->first_row + row] = square_root(comoment(job, values, second, row, row));
}

// Stores each entry from the diagonal on, and its mirror image.
KERNEL covariances(PARAMETERS(Job)) {
    const Job* job = &given;
    SHARED u32 all_undecided;
    if (THREAD_ID == 0) all_undecided = 0;
    BARRIER();
    u32 undecided = 0;
    EACH(entry, job->rows * job->columns) {
        u64 row = divide(entry, job->columns), column = entry - row * job->columns;
        u64 x = job->first_row + row, y = job->first_column + column;
        if (y < x) continue;
        Ball divisor = IS_CORRELATION ? times(SPREAD_OF(x), SPREAD_OF(y)) : times(exactly(job->count), exactly(job->freedom));
        Outcome result = !mask[x] || !mask[y] || is_zero(divisor)
                ? encoded(NOT_A_NUMBER)
                : round_to_float(divided(comoment(job, values, second, row, column), divisor));
        u64 bits = result.decided ? result.bits : undecided_bits(OUTPUT_SIZE);
        store_bits(out + (x * job->side + y) * OUTPUT_SIZE, bits, OUTPUT_SIZE);
        store_bits(out + (y * job->side + x) * OUTPUT_SIZE, bits, OUTPUT_SIZE);
        undecided += !result.decided;
    }
    add_together(&all_undecided, undecided);
    BARRIER();
    if (THREAD_ID == 0 && all_undecided > 0) {
        mailbox[job->header.mailbox + HAS_COUNTS] = 1;
        mailbox[job->header.mailbox + COUNTS + BLOCK_ID] = all_undecided;
    }
}
