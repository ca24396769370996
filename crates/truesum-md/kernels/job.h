// What every kernel is given. src/model.rs explains the units, and a thread has one atom.
//
// IS_MIXED is the precision, IS_EAM the potential, and IS_TYPED says whether there are several types.

#define INDEX_BITS 26
#define INDEX_MASK ((1u << INDEX_BITS) - 1)
#define THREAD (BLOCK_ID * BLOCK_SIZE + THREAD_ID)
#define SQUARED(apart) fma(apart[2], apart[2], fma(apart[1], apart[1], apart[0] * apart[0]))

typedef struct {
    double fine[4];
    float mixed[4];
    double energy[2];
} Pair;

typedef struct {
    double mass, kick, noise;
} Kind;

typedef struct {
    double place[3], velocity[3];
    i32 image[3];
    u32 tag;
} Atom;

// A coarse place, and the type.
typedef struct {
    i32 place[3];
    u32 kind;
} Anchor;

#if IS_MIXED
typedef i32 Place;
typedef float Real;
typedef u32 Count;
#else
typedef double Place;
typedef double Real;
typedef u64 Count;
#endif

INLINE i64 signed_count(Count bits) { return IS_MIXED ? (i64)(i32)bits : (i64)bits; }

// What the force kernel gathers: a place, and the type.
typedef struct {
    Place place[3];
    Count word;
} Point;

typedef struct {
    Real term[4];
} Cubic;

typedef struct {
    double term[4];
} FineCubic;

typedef struct {
    double half_drift, friction, longest;
    u64 seed;
    Pair only_pair;
    double edges[3], lever;
    i64 total_limit;
    // For EAM: its scales, and those of its embedding energies.
    Pair embedded;
    double per_energy, per_quantum;
    i64 most_density;
    i32 coarse_edges[3];
    // Cells are numbered x first, and those of one y and z make a pencil.
    u32 cells[3], cell_edges[3];
    float reach, squared_leash, pair_limit;
    u32 atoms, kinds, has_bath;
    // Fours of neighbours that each atom has room for.
    u32 room;
    u64 step;
    // The launch's number, from 1.
    u32 phase;
    u32 kicks, drifts, density_knots;
} Job;

// The host queues many steps ahead. Once a launch needs the host, it says why, and later ones do nothing. An atom
// is named by the complement of its index, so that the greatest is the first, and zero is none.
typedef struct {
    u32 halted_in, overlap, crushed, runaway, dense;
    // The most fours of neighbours that an atom has, if there was no room for them.
    u32 wanted_room;
} Status;

INLINE bool is_halted(u32 phase, GLOBAL Status* status) {
    u32 halted_in = status->halted_in;
    return halted_in != 0 && halted_in != phase;
}

INLINE i32 coarse(double place) { return (i32)((f64_to_bits(place + ROUNDER) - f64_to_bits(ROUNDER)) >> 20); }

#define LOAD_WHOLE(Type, name)                                                                      \
    INLINE Type name(const GLOBAL Type* from) {                                                     \
        union {                                                                                     \
            Type whole;                                                                             \
            u32 words[sizeof(Type) / 4];                                                            \
        } both;                                                                                     \
        UNROLL for (u32 at = 0; at < sizeof(Type) / 16; at++)                                       \
            load_16_bytes((const GLOBAL u8*)from + 16 * at, both.words + 4 * at);                   \
        return both.whole;                                                                          \
    }
#define STORE_WHOLE(Type, name)                                                                     \
    INLINE void name(GLOBAL Type* to, Type whole) {                                                 \
        union {                                                                                     \
            Type whole;                                                                             \
            u32 words[sizeof(Type) / 4];                                                            \
        } both;                                                                                     \
        both.whole = whole;                                                                         \
        UNROLL for (u32 at = 0; at < sizeof(Type) / 16; at++)                                       \
            store_16_bytes((GLOBAL u8*)to + 16 * at, both.words + 4 * at);                          \
    }

// Four neighbours. Each is an atom's slot, below two signed bits for each axis: the edges by which it is moved.
// An atom's own slot fills its last four.
typedef struct {
    u32 entry[4];
} Four;

LOAD_WHOLE(Atom, load_atom)
LOAD_WHOLE(Anchor, load_anchor)
LOAD_WHOLE(Point, load_point)
LOAD_WHOLE(Four, load_four)
LOAD_WHOLE(Cubic, load_cubic)
LOAD_WHOLE(FineCubic, load_fine_cubic)
STORE_WHOLE(Atom, store_atom)
STORE_WHOLE(Anchor, store_anchor)
STORE_WHOLE(Point, store_point)
STORE_WHOLE(Four, store_four)

INLINE i32 shift_of(u32 entry, int axis) { return (i32)(entry << (4 - 2 * axis)) >> 30; }

INLINE Anchor anchor_of(Atom atom) {
    Anchor anchor = {{coarse(atom.place[0]), coarse(atom.place[1]), coarse(atom.place[2])}, atom.tag >> INDEX_BITS};
    return anchor;
}

INLINE Point point_of(Atom atom) {
    Point point;
    UNROLL for (int axis = 0; axis < 3; axis++) point.place[axis] = IS_MIXED ? (Place)coarse(atom.place[axis]) : (Place)atom.place[axis];
    point.word = atom.tag >> INDEX_BITS;
    return point;
}
