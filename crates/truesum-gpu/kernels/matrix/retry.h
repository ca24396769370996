// How a block takes a second look at the few entries that a rough or sliced sum left undecided. It sums each again in a pair of f64 and measures
// what that loses, which decides nearly all in a tenth of the time that `settle` takes.

// Pairs of elements whose loads are under way at once.
#define TOGETHER 16

typedef struct {
    u32 len;
    // The kernel's own numbers for them. There may have been more than it holds.
    u32 entries[BLOCK_SIZE];
} Retries;

INLINE void list_retry(LOCAL Retries* list, u32 entry) {
    u32 place = atomic_add_u32(&list->len, 1);
    if (place < BLOCK_SIZE) list->entries[place] = entry;
}

// The threads that share each entry.
INLINE u32 lanes_for(u32 retries) {
    u32 lanes = retries > 0 ? BLOCK_SIZE : 1;
    while (lanes * retries > BLOCK_SIZE) lanes /= 2;
    return lanes;
}

INLINE Ball plus_product(Ball sum, double x, double y) {
    if (ROUGH) return plus_number(sum, x * y);
    Ball product = two_product(x, y);
    if (fabs(product.high) < BALL_TINY && x != 0.0 && y != 0.0) product.error = BALL_UNDERFLOW;
    return plus(sum, product);
}

// Every thread must call it. `at` is for the first elements of its entry's lines, if it has one.
INLINE void retry(const Job* job, const GLOBAL u8* values, const GLOBAL u8* second, const GLOBAL u8* bias, GLOBAL u8* out, GLOBAL u8* scratch,
                  bool has_entry, Offsets at, u32 lanes, LOCAL Ball* balls) {
    Ball sum = exactly(0.0);
    u32 lane = THREAD_ID & (lanes - 1);
    const GLOBAL u8 *x = values + at.values + lane * job->depth.step.values, *y = second + at.second + lane * job->depth.step.second;
    ROLLED for (i64 left = has_entry ? (i64)job->depth.len - lane : 0; left > 0; left -= TOGETHER * lanes) {
        Bits xs[TOGETHER], ys[TOGETHER];
        u32 near = (u32)lesser(left, TOGETHER * BLOCK_SIZE);
        UNROLL for (u32 nth = 0; nth < TOGETHER; nth++, x += lanes * job->depth.step.values, y += lanes * job->depth.step.second) {
            HIDE_ADDRESS(x);
            HIDE_ADDRESS(y);
            xs[nth] = nth * lanes < near ? (Bits)load_bits(x, INPUT_SIZE) : 0;
            ys[nth] = nth * lanes < near ? (Bits)load_bits(y, SECOND_SIZE) : 0;
        }
        UNROLL for (u32 nth = 0; nth < TOGETHER; nth++) {
            sum = plus_product(sum, to_f64(xs[nth], INPUT_KIND, INPUT_SIZE), to_f64(ys[nth], SECOND_KIND, SECOND_SIZE));
        }
    }
    // Only wide factors can overflow, so that an infinity is not the IEEE result.
    if (ROUGH && !is_finite(sum.high)) sum = exactly(sum.high);
    if (!ROUGH && !is_moderate(sum)) sum = undecidable();
    ROLLED for (u32 distance = lanes / 2; distance > 0; distance /= 2) {
        if (lane / distance == 1) balls[THREAD_ID] = sum;
        BARRIER();
        if (lane < distance) sum = joined(sum, balls[THREAD_ID + distance]);
    }
    if (has_entry && lane == 0) finish_entry(job, bias, out, scratch, at, sum);
}
