// How a thread goes through its atom's neighbours. Every pair is met twice, and nothing is scattered.

INLINE u64 nearest_to_product(double a, double b) { return f64_to_bits(fma(a, b, ROUNDER)) - f64_to_bits(ROUNDER); }

#if IS_MIXED
#define COEFFICIENTS mixed
#define EDGES coarse_edges
#define REAL_FROM_BITS f32_from_bits
#define REAL_TO_BITS f32_to_bits
INLINE Count rounded(float a, float b) { return (u32)(i32)rint(a * b); }
#else
#define COEFFICIENTS fine
#define EDGES edges
#define REAL_FROM_BITS f64_from_bits
#define REAL_TO_BITS f64_to_bits
#define rounded nearest_to_product
#endif

#if IS_TYPED
#define PAIR_WITH(kind) pairs[own_kind * job.kinds + (kind)]
#else
#define PAIR_WITH(kind) job.only_pair
#endif

// Runs a statement for each neighbour within the cutoff. It sees that one's `entry` and point `other`, and their `apart`, `squared` and
// `coefficients`. Four points are on their way at once. OpenCL has no variadic macros, so the statement's commas must be within brackets.
#define FOR_EACH_NEIGHBOUR(kind_of_other, statement)                                                                       \
    Four next = load_four(lists + slot);                                                                                   \
    ROLLED for (u32 at = 1, length = lengths[slot]; at <= length; at++) {                                                  \
        Four four = next;                                                                                                  \
        if (at < length) next = load_four(lists + (u64)at * job.atoms + slot);                                             \
        Point others[4];                                                                                                   \
        UNROLL for (int n = 0; n < 4; n++) others[n] = load_point(points + (four.entry[n] & INDEX_MASK));                  \
        if ((four.entry[0] | four.entry[1] | four.entry[2] | four.entry[3]) > INDEX_MASK) {                                \
            UNROLL for (int n = 0; n < 4; n++) {                                                                           \
                UNROLL for (int axis = 0; axis < 3; axis++)                                                                \
                    others[n].place[axis] += (Place)shift_of(four.entry[n], axis) * job.EDGES[axis];                       \
            }                                                                                                              \
        }                                                                                                                  \
        UNROLL for (int n = 0; n < 4; n++) {                                                                               \
            Point other = others[n];                                                                                       \
            u32 entry = four.entry[n];                                                                                     \
            Real apart[3], coefficients[4];                                                                                \
            UNROLL for (int axis = 0; axis < 3; axis++) apart[axis] = (Real)(own.place[axis] - other.place[axis]);         \
            UNROLL for (int which = 0; which < 4; which++) coefficients[which] = PAIR_WITH(kind_of_other).COEFFICIENTS[which]; \
            Real squared = SQUARED(apart);                                                                                 \
            if (squared < coefficients[0] && entry != slot) statement                                                      \
        }                                                                                                                  \
    }
