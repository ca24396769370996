// What the kernels of src/tally/gpu are given. src/tally/planes.rs explains the table, whose planes lie one after
// another.

#define COUNT 0
#define SPECIALS 1
#define BEST 4
#define SUMS 8
#define SQUARES 296
#define SLOTS 848
#define DIGIT 4
#define UNITS 136
#define NO_PLANE 0xffffffffu

#define ONLY_SKIPPED 1
#define NAN_KEY (~(u64)0)

#define BY_KEYS 1
#define BY_SEGMENTS 2

// A type is its size, plus sixteen times its kind.
#define BOOL 0
#define UNSIGNED 1
#define SIGNED 2
#define FLOAT 3
#define BFLOAT 4
#define KIND(type) ((type) / 16)
#define SIZE(type) ((type) % 16)

// In bytes, rows and outputs.
typedef struct {
    i64 values, row, unused, output;
} Offsets;

typedef struct {
    u64 len;
    Offsets step;
} Dim;

typedef struct {
    Offsets start;
    // Each group of threads takes a chunk of the elements, or of the outputs.
    u64 elements, chunk, outputs;
    // The table holds `groups` of all `size`, each with `width` outputs.
    u64 width, first_group, groups, size;
    i64 key_start, key_stride;
    u64 flip, initial;
    u32 rank, index, key_type;
    // A small table is cached several times, so that threads seldom add to one word at once.
    u32 copies, planes;
    u32 input, output, precision;
    u32 is_narrow, skips_nan, has_count, has_sum, has_squares, has_initial, is_extreme, divides;
} Job;

// Whether its lanes are integers, and not f64.
#define IS_WHOLE (SIZE(job.input) == 8 && KIND(job.input) < FLOAT)

INLINE u64 in_order(u64 bits) { return bits ^ (u64)((i64)bits >> 63) >> 1; }

INLINE u32 field_of(u64 lane) { return (u32)(lane >> 52) & 0x7ff; }

INLINE u64 mantissa_of(u64 lane) { return (lane & (((u64)1 << 52) - 1)) | (u64)(field_of(lane) != 0) << 52; }

INLINE bool is_nan(u64 lane) { return lane << 1 > (u64)0x7ff << 53; }
