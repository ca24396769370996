// Kicks and drifts each atom: the twin of `advance` in src/reference.rs.

#define BATH_STREAM 1

KERNEL advance(Job job, GLOBAL Status* status, const GLOBAL Kind* kinds, const GLOBAL Count* forces,
               const GLOBAL Anchor* anchors, GLOBAL Atom* atoms, GLOBAL Point* points) {
    u32 slot = THREAD;
    if (slot >= job.atoms || is_halted(job.phase, status)) return;
    // No other thread touches this atom, and this one does not read it again.
    Atom atom = load_atom(atoms + slot);
    Anchor anchor = load_anchor(anchors + slot);
    Kind kind = kinds[atom.tag >> INDEX_BITS];
    u32 index = atom.tag & INDEX_MASK;

    float draws[4] = {0.0f, 0.0f, 0.0f, 0.0f};
    bool is_bathed = job.has_bath && job.drifts, is_crushed = false, has_run_away = false;
    if (is_bathed) {
        Random random = philox(job.seed, index, (u32)job.step, (u32)(job.step >> 32), BATH_STREAM);
        normals(random.word[0], random.word[1], draws);
        normals(random.word[2], random.word[3], draws + 2);
    }
    float wandered = 0.0f;
    UNROLL for (int axis = 0; axis < 3; axis++) {
        i64 total = signed_count(forces[axis * job.atoms + slot]);
        is_crushed |= total > job.total_limit || total < -job.total_limit;
        double before = atom.velocity[axis];
        for (u32 kick = 0; kick < job.kicks; kick++) before = fma((double)total, kind.kick, before);
        atom.velocity[axis] = is_bathed ? fma(before, job.friction, kind.noise * (double)draws[axis]) : before;
        if (job.drifts) {
            double travel = fma(before + atom.velocity[axis], job.half_drift, ROUNDER) - ROUNDER;
            has_run_away |= fabs(travel) > job.longest;
            atom.place[axis] += travel;
            float away = (float)(i32)((u32)coarse(atom.place[axis]) - (u32)anchor.place[axis]);
            wandered += away * away;
        }
    }
    store_atom(atoms + slot, atom);
    store_point(points + slot, point_of(atom));
    if (is_crushed) atomic_max_u32(&status->crushed, ~index);
    if (has_run_away) atomic_max_u32(&status->runaway, ~index);
    if (is_crushed || has_run_away || wandered > job.squared_leash) atomic_max_u32(&status->halted_in, job.phase);
}
