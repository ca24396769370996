// What the exact kernels are told. The host's side is src/exact/job.rs.
//
// Types and operations are told at run time, so that one kernel serves them all, unless it is SPECIALISED for one.

#if SPECIALISED
#define OP(constant) (constant)
#else
#define OP(constant) job->operation[constant]
#endif

typedef struct {
    u32 kind, size;
} Type;

#define OF(type) (type).kind, (type).size

typedef struct {
    Header header;
    // `settle` has an estimate's loops. The other kernels have all their elements in the second. There, `mask` is an offset
    // into the keys if there are any, or else a row's index in segments, and `out` is an output's index.
    Loop kept, reduced;
    // Each block takes a chunk of the elements, or of the outputs.
    u64 elements, chunk, outputs;
    // There are `size` groups, each with `width` outputs. The first row's key is `first_key` bytes from the start.
    u64 width, size;
    i64 first_key, key_stride;
    // For a histogram: where in scratch memory each bin's least key is, and the greatest key in any.
    u64 bins;
    i64 greatest_key;
    // Where in scratch memory the planes' layout and their words are, and how many of those there is room for. Each pass
    // takes as many outputs as fit.
    u64 layout, words, room, pass;
    // For `settle`: the places of the marks and the tallies; each output's positions, in all pieces together; the blocks
    // that share a chunk; and the most outputs that a block adds up side by side.
    u64 marks, tallies, positions;
    u32 splits, abreast;
    u64 flip, initial, ddof;
    // A sum of products may have a bias, which is in the mask's place.
    Type input, second, mask, output, bias;
    // A term of each sum has so many digits, counting one for carries if there are any. Without a survey, all are whole.
    u32 digits[2], is_surveyed;
    // How an element's output is found, besides from its offsets; and the limbs of the finisher's numbers.
    u32 index, limbs;
    u32 skips_nan, has_count, has_initial, is_grouped, padding;
    u32 operation[OPERATION_CONSTANTS];
} ExactJob;

typedef char exact_job_matches_the_host[sizeof(ExactJob) == EXACT_JOB_BYTES ? 1 : -1];

// Tells the compiler the types that it is specialised for. The keys' type is not among them.
INLINE void specialise(ExactJob* job) {
#if SPECIALISED
    Type input = {INPUT_KIND, INPUT_SIZE}, second = {SECOND_KIND, SECOND_SIZE}, output = {OUTPUT_KIND, OUTPUT_SIZE};
    job->input = input, job->second = second, job->output = output, job->skips_nan = SKIP_NAN;
#endif
}

// An element travels in a lane of 64 bits: as an f64, unless it is an integer that may be too long for one.
INLINE bool is_long(Type type) { return type.size == 8 && type.kind < KIND_FLOAT; }
INLINE u64 lane_of(u64 bits, Type type) { return type.size == 8 ? bits : f64_to_bits(to_nearest_f64(bits, OF(type))); }
INLINE double nearest_of(u64 lane, Type type) { return is_long(type) ? to_nearest_f64(lane, OF(type)) : f64_from_bits(lane); }
INLINE bool is_nan_lane(u64 lane, Type type) { return !is_long(type) && lane << 1 > (u64)0x7ff << 53; }

typedef struct {
    Offsets at;
    u64 x, y, mask;
} Element;

// Elements whose loads are under way at once.
#define TOGETHER 4

// If PLAIN, there is no second array.
#define LOAD_ELEMENT(element, offsets, reads_mask)                                                     \
    (element).at = offsets;                                                                            \
    (element).x = load_bits(values + (element).at.values, job->input.size);                             \
    (element).y = !PLAIN && job->second.size ? load_bits(second + (element).at.second, job->second.size) : 0; \
    (element).mask = reads_mask && job->mask.size ? load_bits(mask + (element).at.mask, job->mask.size) : 1

INLINE Element in_lanes(const ExactJob* job, Element element) {
    element.x = lane_of(element.x, job->input);
    if (!PLAIN && job->second.size) element.y = lane_of(element.y, job->second);
    return element;
}

INLINE bool is_skipped(const ExactJob* job, Element element) {
    return job->skips_nan && (is_nan_lane(element.x, job->input) || (!PLAIN && is_nan_lane(element.y, job->second)));
}

// Once the greatest is there, nothing more is written.
INLINE void raise_to(GLOBAL u64* word, u64 key) {
    u64 known = *(volatile GLOBAL u64*)word;
    while (known < key) {
        u64 found = atomic_cas_u64(word, known, key);
        known = found == known ? key : found;
    }
}
