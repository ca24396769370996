// The kernels that fill a superaccumulator.

// With no branch between them, the loads of several elements are under way at once.
#define EACH_ELEMENT(element, reads_mask)                                                                         \
    u32 end = (u32)min((BLOCK_ID + 1) * job->chunk, job->elements);                                                 \
    for (u32 first = (u32)(BLOCK_ID * job->chunk) + THREAD_ID; first < end; first += TOGETHER * BLOCK_SIZE) {      \
        Element loaded[TOGETHER];                                                                                 \
        UNROLL for (int n = 0; n < TOGETHER; n++) {                                                               \
            u32 index = min(first + n * BLOCK_SIZE, end - 1);                                                     \
            LOAD_ELEMENT(loaded[n], locate(job->header.start, job->reduced, scratch, index), reads_mask);           \
        }                                                                                                         \
        UNROLL for (int n = 0; n < TOGETHER; n++) {                                                               \
            if (first + n * BLOCK_SIZE >= end) continue;                                                          \
            Element element = in_lanes(job, loaded[n]);
#define END_EACH }}

// Marks the first slot of each term.
KERNEL survey(PARAMETERS(ExactJob)) {
    ExactJob own = given, *job = &own;
    specialise(job);
    // Two planes hold most of any ordinary data.
    u32 marked[2][2] = {{0, 0}, {0, 0}};
    EACH_ELEMENT(element, false)
        EACH_SUM(sum) {
            Term term = term_of_sum(job, sum, element.x, element.y);
            u32 slot = slot_of(sum, term);
            bool is_zero = (term.low | term.high) == 0 && !term.is_special;
            if (is_zero || slot == marked[sum][0] || slot == marked[sum][1] || is_skipped(job, element)) continue;
            marked[sum][1] = marked[sum][0], marked[sum][0] = slot;
            if (LAYOUT->is_needed[slot] == 0) atomic_swap_u32(LAYOUT->is_needed + slot, 1);
        }
    END_EACH
}

// Numbers the planes, in one block.
KERNEL lay_out(PARAMETERS(ExactJob)) {
    ExactJob* job = &given;
    SHARED u32 has_plane[SLOTS];
    for (u32 slot = THREAD_ID; slot < SLOTS; slot += BLOCK_SIZE) {
        bool has = slot == COUNT ? job->has_count : slot == GREATEST_KEY ? OP(IS_EXTREMUM) : LAYOUT->is_needed[slot];
        EACH_SUM(sum) {
            ROLLED for (u32 digit = 0; digit < job->digits[sum]; digit++) {
                u32 first = slot - DIGIT * digit;
                if (first >= DIGITS_OF(sum) && first < END_OF(sum)) has |= job->is_surveyed ? LAYOUT->is_needed[first] != 0 : first == UNITS_OF(sum);
            }
        }
        has_plane[slot] = has;
    }
    BARRIER();
    for (u32 slot = THREAD_ID; slot < SLOTS; slot += BLOCK_SIZE) {
        u32 plane = 0;
        for (u32 below = 0; below < slot && (has_plane[slot] || slot == SLOTS - 1); below++) plane += has_plane[below];
        LAYOUT->plane_of[slot] = has_plane[slot] ? plane : NO_PLANE;
        if (has_plane[slot]) LAYOUT->slot_of[plane] = slot;
        if (slot == SLOTS - 1) LAYOUT->planes = plane + has_plane[slot];
    }
}

KERNEL clear(PARAMETERS(ExactJob)) {
    ExactJob* job = &given;
    Pass pass = pass_of(job, scratch);
    u64 threads = (job->outputs + job->chunk - 1) / job->chunk * BLOCK_SIZE;
    for (u64 word = (u64)BLOCK_ID * BLOCK_SIZE + THREAD_ID; word < pass.planes * pass.outputs; word += threads) pass.words[word] = 0;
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

// The bin of a histogram's element, or else `size`. The twin of bins.rs in truesum-plan.
INLINE u64 bin_of(const ExactJob* job, const GLOBAL i64* least, u64 bits) {
    u64 lane = lane_of(bits, job->mask), bin = 0;
    i64 key = (i64)(!is_long(job->mask) ? in_order(lane) : job->mask.kind == KIND_UNSIGNED ? lane ^ (u64)1 << 63 : lane);
    if (job->size == 0 || key < least[0] || key > job->greatest_key) return job->size;
    for (u64 len = job->size; len > 1; len -= len / 2) bin += least[bin + len / 2] <= key ? len / 2 : 0;
    return bin;
}

// For segments, `mask` holds their offsets.
KERNEL add(PARAMETERS(ExactJob)) {
    ExactJob own = given, *job = &own;
    specialise(job);
    SHARED Cache cache;
    Pass pass = pass_of(job, scratch);
    // Even with no outputs, the first pass finds the keys that are out of range.
    if (pass.outputs == 0 && job->pass > 0) job->elements = 0;
    for (u32 line = THREAD_ID; line < CACHE; line += BLOCK_SIZE) cache.owner[line] = cache.low[line] = cache.high[line] = 0;
    BARRIER();
    u64 segment = 0;
    EACH_ELEMENT(element, true)
        u64 output = element.at.out - pass.first;
        if (job->index == BY_KEYS || job->index == BY_SEGMENTS) {
            if (job->index == BY_SEGMENTS) segment = segment_of((const GLOBAL u64*)mask, job->size, segment, element.at.mask);
            u64 key = job->index == BY_KEYS ? (u64)to_integer(element.mask, OF(job->mask)) : segment;
            if (key >= job->size) {
                // Keys may run backwards in memory, so the row is the distance from the first.
                i64 distance = element.at.mask - job->header.start.mask - job->first_key;
                raise_to(&LAYOUT->bad_key, ~(u64)(job->key_stride ? distance / job->key_stride : 0));
                continue;
            }
            output += key * job->width;
        } else if (job->index == BY_BINS) {
            u64 bin = bin_of(job, (const GLOBAL i64*)(scratch + job->bins), element.mask);
            if (bin == job->size) continue;
            output += bin * job->width;
        } else if (element.mask == 0) {
            continue;
        }
        if (output >= pass.outputs) continue;
        if (OP(IS_EXTREMUM)) raise_to(&WORD(pass, LAYOUT->plane_of[GREATEST_KEY], output), key_of(job, element.x));
        if (!is_skipped(job, element)) add_element(job, &cache, pass, output, element.x, element.y);
    END_EACH
    BARRIER();
    for (u32 line = THREAD_ID; line < CACHE; line += BLOCK_SIZE) {
        u64 owed = (u64)cache.high[line] << 32 | cache.low[line];
        if (owed != 0) atomic_add_u64(pass.words + (cache.owner[line] - 1), owed);
    }
}
