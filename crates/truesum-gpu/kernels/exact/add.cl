// The passes over elements. If PLAIN, there is no second array, mask or list.

#define TOGETHER 4

typedef struct {
    Offsets at;
    u64 x, y, mask;
} Element;

// With no branch between them, the loads of several elements are under way at once.
#define EACH_ELEMENT(element, reads_mask)                                                                         \
    u32 end = (u32)min((BLOCK_ID + 1) * job.chunk, job.elements);                                                 \
    for (u32 first = (u32)(BLOCK_ID * job.chunk) + THREAD_ID; first < end; first += TOGETHER * BLOCK_SIZE) {      \
        Element loaded[TOGETHER];                                                                                 \
        UNROLL for (int n = 0; n < TOGETHER; n++) {                                                               \
            Offsets at = loaded[n].at = locate(job, dims, index, min(first + n * BLOCK_SIZE, end - 1));           \
            loaded[n].x = load_bits(values + at.values, job.input.size);                                          \
            loaded[n].y = !PLAIN && job.second.size ? load_bits(second + at.second, job.second.size) : 0;         \
            loaded[n].mask = reads_mask && job.mask.size ? load_bits(mask + at.mask, job.mask.size) : 1;          \
        }                                                                                                         \
        UNROLL for (int n = 0; n < TOGETHER; n++) {                                                               \
            if (first + n * BLOCK_SIZE >= end) continue;                                                          \
            Element element = loaded[n];                                                                          \
            element.x = lane_of(element.x, job.input);                                                            \
            if (!PLAIN && job.second.size) element.y = lane_of(element.y, job.second);
#define END_EACH }}

INLINE bool is_skipped(Job job, Element element) {
    return job.skips_nan && (is_nan_lane(element.x, job.input) || (!PLAIN && is_nan_lane(element.y, job.second)));
}

// Marks the first slot of each term.
KERNEL survey(INPUT_PARAMETERS, GLOBAL u32* is_needed) {
    // Two planes hold most of any ordinary data.
    u32 marked[2][2] = {{0, 0}, {0, 0}};
    EACH_ELEMENT(element, false)
        UNROLL for (int sum = LINEAR; sum <= QUADRATIC; sum++) {
            if (!HAS_SUM(sum)) continue;
            Term term = term_of_sum(job, sum, element.x, element.y);
            u32 slot = slot_of(sum, term);
            bool is_zero = (term.low | term.high) == 0 && !term.is_special;
            if (is_zero || slot == marked[sum][0] || slot == marked[sum][1] || is_skipped(job, element)) continue;
            marked[sum][1] = marked[sum][0], marked[sum][0] = slot;
            if (is_needed[slot] == 0) atomic_swap_u32(is_needed + slot, 1);
        }
    END_EACH
}

// The segment of a row, which is not before `from`. The search gallops, since it is seldom far.
INLINE u64 segment_of(const GLOBAL u64* offsets, u64 segments, u64 from, u64 row) {
    u64 reach = 1;
    while (from + reach < segments && offsets[from + reach] <= row) from += reach, reach *= 2;
    for (reach /= 2; reach > 0; reach /= 2) {
        if (from + reach < segments && offsets[from + reach] <= row) from += reach;
    }
    return from;
}

KERNEL add(INPUT_PARAMETERS, STATE_PARAMETERS) {
    SHARED Cache cache;
    for (u32 line = THREAD_ID; line < CACHE; line += BLOCK_SIZE) cache.owner[line] = cache.low[line] = cache.high[line] = 0;
    BARRIER();
    u64 segment = job.first_group;
    EACH_ELEMENT(element, true)
        u64 output = element.at.out;
        if (job.index == BY_KEYS || job.index == BY_SEGMENTS) {
            if (job.index == BY_SEGMENTS) segment = segment_of((const GLOBAL u64*)index, job.size, segment, element.at.mask);
            u64 key = job.index == BY_KEYS ? (u64)to_integer(element.mask, OF(job.mask)) : segment;
            // Keys may run backwards in memory, so the row is the distance from the first.
            if (key >= job.size) raise_to(status + BAD_KEY, ~(u64)(job.key_stride ? (element.at.mask - job.first_key) / job.key_stride : 0));
            if (key - job.first_group >= job.groups) continue;
            output += (key - job.first_group) * job.width;
        } else if (element.mask == 0) {
            continue;
        }
        if (OP(IS_EXTREMUM) || (!PLAIN && OP(EXPONENTIALS))) {
            raise_to(words + planes[GREATEST_KEY] * job.outputs + output, key_of(job, OP(IS_EXTREMUM) ? element.x : element.y));
        }
        if (!is_skipped(job, element)) add_element(job, &cache, planes, words, output, element.x, element.y);
    END_EACH
    BARRIER();
    for (u32 line = THREAD_ID; line < CACHE; line += BLOCK_SIZE) {
        u64 owed = (u64)cache.high[line] << 32 | cache.low[line];
        if (owed != 0) atomic_add_u64(words + (cache.owner[line] - 1), owed);
    }
}

// Copies lanes in order, for the host to multiply. An element that is left out becomes a one.
KERNEL gather(INPUT_PARAMETERS, GLOBAL u64* factors) {
    EACH_ELEMENT(element, true)
        bool is_kept = element.mask != 0 && !is_skipped(job, element);
        factors[first + n * BLOCK_SIZE] = is_kept ? element.x : is_long(job.input) ? 1 : f64_to_bits(1.0);
    END_EACH
}
