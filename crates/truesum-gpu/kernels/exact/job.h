// What the exact kernels are told, and how they find elements. The host's side is src/exact/job.rs.
//
// Types and operations are told at run time, since atomics take longer than the branches.

#define OP(constant) job.operation[constant]

typedef struct {
    u32 kind, size;
} Type;

#define OF(type) (type).kind, (type).size

typedef struct {
    // Along the dims, `mask` is an offset into the keys if there are any, or else a row's index in segments. `out` is an
    // output's index.
    Offsets start;
    // Each block takes a chunk of the elements, or of the outputs.
    u64 elements, chunk, outputs;
    // The superaccumulator holds `groups` of all `size`, each with `width` outputs.
    u64 width, first_group, groups, size;
    i64 first_key, key_stride;
    u64 flip, initial, ddof;
    Type input, second, mask, output;
    u32 rank, index, planes;
    // A few words are cached several times, so that threads seldom add to one at once.
    u32 copies;
    // The finisher's numbers have this many limbs, and each sum's are multiples of two to these powers.
    u32 limbs;
    i32 least[2];
    u32 skips_nan, has_count, has_initial, is_grouped, padding;
    u32 operation[OPERATION_CONSTANTS];
} Job;

typedef char job_matches_the_host[sizeof(Job) == JOB_BYTES ? 1 : -1];

// `index` holds the offsets of segments, or of the listed outputs. `planes` has each slot's plane, and then each plane's slot.
#define INPUT_PARAMETERS                                                                                         \
    Job job, const GLOBAL u8* values, const GLOBAL u8* second, const GLOBAL u8* mask, const GLOBAL Dim* dims, \
        const GLOBAL u8* index
#define STATE_PARAMETERS const GLOBAL u32* planes, GLOBAL u64* words, GLOBAL u64* status

#define EACH_OUTPUT(output) \
    for (u64 output = BLOCK_ID * job.chunk + THREAD_ID; output < min((BLOCK_ID + 1) * job.chunk, job.outputs); output += BLOCK_SIZE)

// An element travels in a lane of 64 bits: as an f64, unless it is an integer that may be too long for one.
INLINE bool is_long(Type type) { return type.size == 8 && type.kind < KIND_FLOAT; }
INLINE u64 lane_of(u64 bits, Type type) { return type.size == 8 ? bits : f64_to_bits(to_nearest_f64(bits, OF(type))); }
INLINE double nearest_of(u64 lane, Type type) { return is_long(type) ? to_nearest_f64(lane, OF(type)) : f64_from_bits(lane); }
INLINE bool is_nan_lane(u64 lane, Type type) { return !is_long(type) && lane << 1 > (u64)0x7ff << 53; }

INLINE Offsets locate(Job job, const GLOBAL Dim* dims, const GLOBAL u8* index, u32 element) {
    Offsets at = job.start;
    ROLLED for (u32 axis = job.rank; axis-- > 0;) {
        u32 along = element;
        if (axis > 0) element /= (u32)dims[axis].len, along -= element * (u32)dims[axis].len;
        at = advance(at, dims[axis].step, along);
    }
    if (PLAIN || job.index != BY_LIST) return at;
    Offsets listed = ((const GLOBAL Offsets*)index)[at.out];
    listed.out = 0;
    return advance(at, listed, 1);
}

// Once the greatest is there, nothing more is written.
INLINE void raise_to(GLOBAL u64* word, u64 key) {
    u64 known = *(volatile GLOBAL u64*)word;
    while (known < key) {
        u64 found = atomic_cas_u64(word, known, key);
        known = found == known ? key : found;
    }
}
