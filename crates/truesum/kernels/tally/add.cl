// Adds elements to a table: the twin of src/tally/cpu/scatter.rs.
//
// Many additions to one word of global memory would queue. So a group of threads caches words in local memory: the
// first word to ask for a line keeps it, and those that are asked for most are the likeliest to be first.

#define CACHE 2560
#define TOGETHER 4

INLINE u64 load_bits(const GLOBAL u8* from, u32 size) {
    return size == 4 ? LOAD(u32, from) : size == 8 ? LOAD(u64, from) : size == 2 ? LOAD(u16, from) : LOAD(u8, from);
}

INLINE u64 whole_lane(u64 bits, u32 type) {
    u32 unused = 64 - 8 * SIZE(type);
    return KIND(type) == SIGNED ? (u64)((i64)(bits << unused) >> unused) : KIND(type) == BOOL ? bits != 0 : bits;
}

INLINE u64 lane_of(u64 bits, u32 type) {
    if (SIZE(type) == 8) return bits;
    if (KIND(type) < FLOAT) return f64_to_bits((double)(i64)whole_lane(bits, type));
    if (KIND(type) == FLOAT && SIZE(type) == 2) return f64_to_bits((double)f16_from_bits((u16)bits));
    return f64_to_bits((double)f32_from_bits((u32)bits << (32 - 8 * SIZE(type))));
}

INLINE Offsets locate(Offsets at, const GLOBAL Dim* dims, u32 rank, u32 index) {
    ROLLED for (u32 axis = rank; axis-- > 0;) {
        u32 along = index;
        if (axis > 0) index /= (u32)dims[axis].len, along -= index * (u32)dims[axis].len;
        at.values += along * dims[axis].step.values;
        at.row += along * dims[axis].step.row;
        at.output += along * dims[axis].step.output;
    }
    return at;
}

// An element's first slot, and its magnitude there. It is zero if there is nothing to add.
typedef struct {
    u64 magnitude;
    u32 slot;
    bool is_negative;
} Term;

INLINE Term term_of(Job job, u64 lane) {
    bool is_negative = (i64)lane < 0 && KIND(job.input) != UNSIGNED;
    if (IS_WHOLE) {
        Term whole = {is_negative ? 0 - lane : lane, SUMS + UNITS, is_negative};
        return whole;
    }
    if (field_of(lane) == 0x7ff) {
        Term special = {!(is_nan(lane) && job.skips_nan), is_nan(lane) ? SPECIALS : SPECIALS + 1u + is_negative, false};
        return special;
    }
    u32 dropped = job.is_narrow ? 29 : 0, place = max(field_of(lane), 1u) + dropped + 8 * UNITS - 1075;
    Term finite = {mantissa_of(lane) >> dropped << place % 8, SUMS + place / 8, is_negative};
    return finite;
}

#define EACH_TURN                                                                              \
    u32 end = (u32)min((GROUP_ID + 1) * job.chunk, job.elements);                              \
    for (u32 first = (u32)(GROUP_ID * job.chunk) + THREAD_ID; first < end; first += TOGETHER * GROUP_SIZE)

// Marks the first slot of each element.
KERNEL survey(Job job, const GLOBAL u8* values, const GLOBAL Dim* dims, GLOBAL u32* is_needed) {
    // Two planes hold most of any ordinary data.
    u32 marked[2] = {0, 0};
    EACH_TURN {
        u64 bits[TOGETHER];
        UNROLL for (int n = 0; n < TOGETHER; n++)
            bits[n] = load_bits(values + locate(job.start, dims, job.rank, min(first + n * GROUP_SIZE, end - 1)).values, SIZE(job.input));
        UNROLL for (int n = 0; n < TOGETHER; n++) {
            Term term = term_of(job, lane_of(bits[n], job.input));
            if (term.magnitude == 0 || term.slot == marked[0] || term.slot == marked[1]) continue;
            marked[1] = marked[0], marked[0] = term.slot;
            if (is_needed[term.slot] == 0) atomic_swap_u32(is_needed + term.slot, 1);
        }
    }
}

typedef struct {
    // Each line's word of the table, plus one, and the two halves of what it is owed.
    u32 owner[CACHE], low[CACHE], high[CACHE];
} Cache;

INLINE void add_word(Job job, LOCAL Cache* cache, GLOBAL u64* table, u32 plane, u64 output, u64 amount) {
    if (amount == 0 || plane == NO_PLANE) return;
    u64 word = plane * job.outputs + output;
    u32 line = ((u32)word * job.copies + (THREAD_ID & (job.copies - 1))) % CACHE, owner = cache->owner[line];
    if (owner == 0 && word < 0xffffffffu) {
        owner = atomic_cas_u32(cache->owner + line, 0, (u32)word + 1);
        if (owner == 0) owner = (u32)word + 1;
    }
    if (owner != word + 1) {
        atomic_add_u64(table + word, amount);
        return;
    }
    // Local memory adds 32 bits far faster than 64.
    u32 before = atomic_add_u32(cache->low + line, (u32)amount), high = (u32)(amount >> 32) + (before + (u32)amount < before);
    if (high != 0) atomic_add_u32(cache->high + line, high);
}

// Once the greatest is there, nothing more is written.
INLINE void raise_to(GLOBAL u64* word, u64 key) {
    u64 known = *(volatile GLOBAL u64*)word;
    while (known < key) {
        u64 found = atomic_cas_u64(word, known, key);
        known = found == known ? key : found;
    }
}

INLINE void add_element(Job job, LOCAL Cache* cache, const GLOBAL u32* planes, GLOBAL u64* table, u64 output, u64 lane) {
    bool is_nan_lane = !IS_WHOLE && is_nan(lane);
    if (job.has_count) add_word(job, cache, table, 0, output, !(is_nan_lane && job.skips_nan));
    if (job.is_extreme) {
        u64 key = is_nan_lane ? (job.skips_nan ? ONLY_SKIPPED : NAN_KEY) : (IS_WHOLE ? lane : in_order(lane)) ^ job.flip;
        raise_to(table + planes[BEST] * job.outputs + output, key);
    }
    if (!job.has_sum) return;
    Term term = term_of(job, lane);
    u32 digits = job.is_narrow || term.slot < SUMS ? 1 : 2;
    ROLLED for (u32 digit = 0; digit < digits; digit++) {
        u64 amount = (u32)(term.magnitude >> 32 * digit);
        add_word(job, cache, table, planes[term.slot + DIGIT * digit], output, term.is_negative ? 0 - amount : amount);
    }
    if (!job.has_squares || term.slot < SUMS) return;
    u64 low = term.magnitude * term.magnitude, high = multiply_high(term.magnitude, term.magnitude);
    ROLLED for (u32 digit = 0; digit < 2 * digits; digit++) {
        u32 amount = (u32)((digit < 2 ? low : high) >> 32 * (digit % 2));
        add_word(job, cache, table, planes[SQUARES + 2 * (term.slot - SUMS) + DIGIT * digit], output, amount);
    }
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

KERNEL add(Job job, const GLOBAL u8* values, const GLOBAL Dim* dims, const GLOBAL u8* index, const GLOBAL u32* planes,
           GLOBAL u64* table, GLOBAL u64* status) {
    SHARED Cache cache;
    for (u32 line = THREAD_ID; line < CACHE; line += GROUP_SIZE) cache.owner[line] = cache.low[line] = cache.high[line] = 0;
    BARRIER();
    u64 segment = job.first_group;
    EACH_TURN {
        Offsets at[TOGETHER];
        u64 bits[TOGETHER], keys[TOGETHER];
        UNROLL for (int n = 0; n < TOGETHER; n++) {
            at[n] = locate(job.start, dims, job.rank, min(first + n * GROUP_SIZE, end - 1));
            bits[n] = load_bits(values + at[n].values, SIZE(job.input));
            keys[n] = job.index == BY_KEYS ? load_bits(index + job.key_start + at[n].row * job.key_stride, SIZE(job.key_type)) : 0;
        }
        UNROLL for (int n = 0; n < TOGETHER; n++) {
            if (first + n * GROUP_SIZE >= end) continue;
            u64 output = at[n].output;
            if (job.index != 0) {
                if (job.index == BY_SEGMENTS) segment = segment_of((const GLOBAL u64*)index, job.size, segment, at[n].row);
                u64 key = job.index == BY_KEYS ? whole_lane(keys[n], job.key_type) : segment;
                if (key >= job.size) raise_to(status, ~(u64)at[n].row);
                if (key - job.first_group >= job.groups) continue;
                output += (key - job.first_group) * job.width;
            }
            add_element(job, &cache, planes, table, output, lane_of(bits[n], job.input));
        }
    }
    BARRIER();
    for (u32 line = THREAD_ID; line < CACHE; line += GROUP_SIZE) {
        u64 owed = (u64)cache.high[line] << 32 | cache.low[line];
        if (owed != 0) atomic_add_u64(table + (cache.owner[line] - 1), owed);
    }
}
