// Sums the density at each atom of a metal, and writes its point again with the slope of its embedding energy.

KERNEL find_densities(Job job, GLOBAL Status* status, const GLOBAL Pair* pairs, const GLOBAL Cubic* cubics, const GLOBAL FineCubic* embedding,
                      const GLOBAL Atom* atoms, const GLOBAL Point* points, const GLOBAL u32* lengths, const GLOBAL Four* lists,
                      GLOBAL Count* densities, GLOBAL Point* embedded) {
    u32 slot = THREAD;
    if (slot >= job.atoms || is_halted(job.phase, status)) return;
    Point own = load_point(points + slot);
    u32 own_kind = (u32)own.word;
    Count density = 0;
    FOR_EACH_NEIGHBOUR((u32)other.word, {
        Real slope;
        Real got = look_up_real(&job, cubics, coefficients[1], sqrt(squared) * job.embedded.COEFFICIENTS[0], &slope);
        density += rounded(fmax(fmin(got, (Real)job.pair_limit), -(Real)job.pair_limit), (Real)1.0f);
    })
    double slope;
    embed(&job, embedding, own_kind, density, &slope);
    own.word = REAL_TO_BITS((Real)slope), densities[slot] = density;
    store_point(embedded + slot, own);
    if (signed_count(density) > job.most_density || signed_count(density) < -job.most_density) {
        atomic_max_u32(&status->dense, ~(atoms[slot].tag & INDEX_MASK));
        atomic_max_u32(&status->halted_in, job.phase);
    }
}
