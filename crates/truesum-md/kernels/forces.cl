// Each atom's force, and its parts of the energy and the virial.

// With HAS_CROSSINGS, the next three rows get the force from neighbours that are moved by an edge, with the sign of that move.
KERNEL find_forces(Job job, GLOBAL Status* status, const GLOBAL Pair* pairs, const GLOBAL Cubic* cubics, const GLOBAL Anchor* anchors,
                   const GLOBAL Point* points, const GLOBAL u32* lengths, const GLOBAL Four* lists, GLOBAL Count* forces) {
    u32 slot = THREAD;
    if (slot >= job.atoms || is_halted(job.phase, status)) return;
    Point own = load_point(points + slot);
    u32 own_kind = IS_EAM ? anchors[slot].kind : (u32)own.word;
    Count totals[6] = {0, 0, 0, 0, 0, 0};
    bool is_too_close = false;
    FOR_EACH_NEIGHBOUR((IS_EAM ? LOAD(u32, &anchors[entry & INDEX_MASK].kind) : (u32)other.word), {
        Real scale = force_over_distance(&job, cubics, coefficients, squared, own, other, &is_too_close);
        UNROLL for (int axis = 0; axis < 3; axis++) {
            Count force = rounded(scale, apart[axis]);
            totals[axis] += force;
            totals[3 + axis] += (Count)shift_of(entry, axis) * force;
        }
    })
    UNROLL for (int row = 0; row < (HAS_CROSSINGS ? 6 : 3); row++) forces[row * job.atoms + slot] = totals[row];
    if (is_too_close) {
        atomic_max_u32(&status->overlap, 1);
        atomic_max_u32(&status->halted_in, job.phase);
    }
}

// Writes each atom's sums of the seven terms, as rows. Pairs count twice, so an embedding energy does too.
KERNEL measure(Job job, const GLOBAL Pair* pairs, const GLOBAL FineCubic* cubics, const GLOBAL FineCubic* embedding, const GLOBAL Atom* atoms,
               const GLOBAL Count* densities, const GLOBAL u32* lengths, const GLOBAL Four* lists, GLOBAL u64* sums) {
    u32 slot = THREAD;
    if (slot >= job.atoms) return;
    Atom own = load_atom(atoms + slot);
    u32 own_kind = own.tag >> INDEX_BITS;
    u64 totals[7] = {0, 0, 0, 0, 0, 0, 0};
    double slopes[2] = {0.0, 0.0};
#if IS_EAM
    totals[0] = 2 * nearest_to_product(embed(&job, embedding, own_kind, densities[slot], slopes), job.per_energy);
#endif
    for (u32 at = 0; at < 4 * lengths[slot]; at++) {
        u32 entry = lists[(u64)(at / 4) * job.atoms + slot].entry[at % 4];
        const GLOBAL Atom* other = atoms + (entry & INDEX_MASK);
        Pair pair = PAIR_WITH(other->tag >> INDEX_BITS);
        double apart[3];
        UNROLL for (int axis = 0; axis < 3; axis++)
            apart[axis] = own.place[axis] - (other->place[axis] + shift_of(entry, axis) * job.edges[axis]);
        double squared = SQUARED(apart), energy;
        if (squared < pair.fine[0] && entry != slot) {
#if IS_EAM
            embed(&job, embedding, other->tag >> INDEX_BITS, densities[entry & INDEX_MASK], slopes + 1);
#endif
            double scale = measure_pair(&job, cubics, pair, squared, slopes, &energy) * job.lever;
            totals[0] += nearest_to_product(energy, 1.0);
            UNROLL for (int axis = 0; axis < 3; axis++) {
                totals[1 + axis] += nearest_to_product(scale * apart[axis], apart[axis]);
                totals[4 + axis] += nearest_to_product(scale * apart[axis / 2], apart[(axis + 3) / 2]);
            }
        }
    }
    UNROLL for (int term = 0; term < 7; term++) sums[term * job.atoms + slot] = totals[term];
}
