// What the host reads and changes between two steps. The changes are the twins of src/adjust.rs.

// Writes the momenta, the velocities and the forces, as rows.
KERNEL find_motion(Job job, const GLOBAL Kind* kinds, const GLOBAL Atom* atoms, const GLOBAL Count* forces, GLOBAL double* rows) {
    u32 slot = THREAD;
    if (slot >= job.atoms) return;
    Atom atom = load_atom(atoms + slot);
    UNROLL for (int axis = 0; axis < 3; axis++) {
        rows[axis * job.atoms + slot] = kinds[atom.tag >> INDEX_BITS].mass * atom.velocity[axis];
        rows[(3 + axis) * job.atoms + slot] = atom.velocity[axis];
        rows[(6 + axis) * job.atoms + slot] = (double)signed_count(forces[axis * job.atoms + slot]);
    }
}

// Writes the forces and the crossings as rows, and then what the virial multiplies them by. Each crossing pair is there twice.
KERNEL find_levers(Job job, const GLOBAL Atom* atoms, const GLOBAL Count* forces, GLOBAL double* rows) {
    u32 slot = THREAD;
    if (slot >= job.atoms) return;
    UNROLL for (int row = 0; row < 6; row++) {
        rows[row * job.atoms + slot] = (double)signed_count(forces[row * job.atoms + slot]);
        rows[(6 + row) * job.atoms + slot] = row < 3 ? atoms[slot].place[row] : -0.5 * job.edges[row % 3];
    }
}

typedef struct {
    double keep, push, offsets[3];
    u64 atoms;
} Steering;

KERNEL steer(Steering steering, const GLOBAL Count* forces, GLOBAL Atom* atoms) {
    u32 slot = THREAD;
    if (slot >= steering.atoms) return;
    UNROLL for (int axis = 0; axis < 3; axis++) {
        double kept = fma(atoms[slot].velocity[axis], steering.keep, steering.offsets[axis]);
        atoms[slot].velocity[axis] = fma((double)signed_count(forces[axis * steering.atoms + slot]), steering.push, kept);
    }
}

typedef struct {
    double from[3], to[3], factors[3];
    u64 atoms;
} Stretch;

KERNEL stretch_box(Stretch stretch, GLOBAL Atom* atoms, GLOBAL Anchor* anchors) {
    u32 slot = THREAD;
    if (slot >= stretch.atoms) return;
    UNROLL for (int axis = 0; axis < 3; axis++) {
        double place = atoms[slot].place[axis], turns = (i32)(place >= stretch.from[axis]) - (i32)(place < 0.0);
        double within = fma(place - turns * stretch.from[axis], stretch.factors[axis], ROUNDER) - ROUNDER;
        atoms[slot].place[axis] = within + turns * stretch.to[axis];
        anchors[slot].place[axis] = (i32)f64_to_bits(fma((double)anchors[slot].place[axis], stretch.factors[axis], ROUNDER));
    }
}
