// Each atom sums over all its neighbours, so every pair is met twice and nothing is scattered. The arithmetic is
// the twin of src/arithmetic.rs.

#define FORCE_OVER_DISTANCE(Real, second, strength) \
    ((second * second) * (second * second) * (fma(second * second, second, (Real)-0.5f) * strength))

INLINE u64 nearest_to_product(double a, double b) { return f64_to_bits(fma(a, b, ROUNDER)) - f64_to_bits(ROUNDER); }

#if IS_MIXED
typedef float Real;
#define COEFFICIENTS mixed
#define EDGES coarse_edges
INLINE Count rounded(float a, float b) { return (u32)(i32)rint(a * b); }
#else
typedef double Real;
#define COEFFICIENTS fine
#define EDGES edges
#define rounded nearest_to_product
#endif

#if IS_TYPED
#define PAIR_WITH(kind) pairs[own_kind * job.kinds + (kind)]
#else
#define PAIR_WITH(kind) job.only_pair
#endif

KERNEL find_forces(Job job, GLOBAL Status* status, const GLOBAL Pair* pairs, const GLOBAL Point* points,
                   const GLOBAL u32* lengths, const GLOBAL Four* lists, GLOBAL Count* forces) {
    u32 slot = THREAD;
    if (slot >= job.atoms || is_halted(job.phase, status)) return;
    Point own = load_point(points + slot);
    u32 own_kind = own.kind, length = lengths[slot];
    Count totals[3] = {0, 0, 0};
    bool is_too_close = false;
    Four next = load_four(lists + slot);
    ROLLED for (u32 at = 1; at <= length; at++) {
        Four four = next;
        if (at < length) next = load_four(lists + (u64)at * job.atoms + slot);
        Point others[4];
        UNROLL for (int n = 0; n < 4; n++) others[n] = load_point(points + (four.entry[n] & INDEX_MASK));
        if ((four.entry[0] | four.entry[1] | four.entry[2] | four.entry[3]) > INDEX_MASK) {
            UNROLL for (int n = 0; n < 4; n++) {
                UNROLL for (int axis = 0; axis < 3; axis++)
                    others[n].place[axis] += (Place)shift_of(four.entry[n], axis) * job.EDGES[axis];
            }
        }
        UNROLL for (int n = 0; n < 4; n++) {
            Real apart[3], coefficients[4];
            UNROLL for (int axis = 0; axis < 3; axis++) apart[axis] = (Real)(own.place[axis] - others[n].place[axis]);
            UNROLL for (int which = 0; which < 4; which++) coefficients[which] = PAIR_WITH(others[n].kind).COEFFICIENTS[which];
            Real squared = SQUARED(apart);
            if (squared < coefficients[0] && four.entry[n] != slot) {
                Real second = coefficients[1] / squared, scale = FORCE_OVER_DISTANCE(Real, second, coefficients[2]);
                is_too_close |= scale * coefficients[3] > (Real)job.pair_limit;
                UNROLL for (int axis = 0; axis < 3; axis++) totals[axis] += rounded(scale, apart[axis]);
            }
        }
    }
    UNROLL for (int axis = 0; axis < 3; axis++) forces[axis * job.atoms + slot] = totals[axis];
    if (is_too_close) {
        atomic_max_u32(&status->overlap, 1);
        atomic_max_u32(&status->halted_in, job.phase);
    }
}

// Writes each atom's sums of the seven terms, as rows.
KERNEL measure(Job job, const GLOBAL Pair* pairs, const GLOBAL Atom* atoms,
               const GLOBAL u32* lengths, const GLOBAL Four* lists, GLOBAL u64* sums) {
    u32 slot = THREAD;
    if (slot >= job.atoms) return;
    Atom own = load_atom(atoms + slot);
    u32 own_kind = own.tag >> INDEX_BITS;
    u64 totals[7] = {0, 0, 0, 0, 0, 0, 0};
    for (u32 at = 0; at < 4 * lengths[slot]; at++) {
        u32 entry = lists[(u64)(at / 4) * job.atoms + slot].entry[at % 4];
        const GLOBAL Atom* other = atoms + (entry & INDEX_MASK);
        Pair pair = PAIR_WITH(other->tag >> INDEX_BITS);
        double apart[3];
        UNROLL for (int axis = 0; axis < 3; axis++)
            apart[axis] = own.place[axis] - (other->place[axis] + shift_of(entry, axis) * job.edges[axis]);
        double squared = SQUARED(apart);
        if (squared < pair.fine[0] && entry != slot) {
            double second = pair.fine[1] / squared, sixth = second * second * second;
            double scale = FORCE_OVER_DISTANCE(double, second, pair.fine[2]) * job.lever;
            totals[0] += nearest_to_product(fma(pair.energy[0] * sixth, sixth - 1.0, -pair.energy[1]), 1.0);
            UNROLL for (int axis = 0; axis < 3; axis++) {
                totals[1 + axis] += nearest_to_product(scale * apart[axis], apart[axis]);
                totals[4 + axis] += nearest_to_product(scale * apart[axis / 2], apart[(axis + 3) / 2]);
            }
        }
    }
    UNROLL for (int term = 0; term < 7; term++) sums[term * job.atoms + slot] = totals[term];
}

// Writes the momenta and then the velocities, as rows.
KERNEL find_motion(Job job, const GLOBAL Kind* kinds, const GLOBAL Atom* atoms, GLOBAL double* motion) {
    u32 slot = THREAD;
    if (slot >= job.atoms) return;
    Atom atom = load_atom(atoms + slot);
    UNROLL for (int axis = 0; axis < 3; axis++) {
        motion[axis * job.atoms + slot] = kinds[atom.tag >> INDEX_BITS].mass * atom.velocity[axis];
        motion[(3 + axis) * job.atoms + slot] = atom.velocity[axis];
    }
}
