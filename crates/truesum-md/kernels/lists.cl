// Sorts the atoms by cell, and lists each one's neighbours. Atomics decide the order within a cell, which changes
// no result.
//
// `starts` has a word for each cell of a pencil, and one more: first its count, then its first slot within the
// pencil. `pencil_starts` has each pencil's count, then its first slot.

INLINE Atom wrapped(Job job, Atom atom) {
    UNROLL for (int axis = 0; axis < 3; axis++) {
        i32 turns = (i32)(atom.place[axis] >= job.edges[axis]) - (i32)(atom.place[axis] < 0.0);
        atom.place[axis] -= turns * job.edges[axis];
        atom.image[axis] = (i32)((u32)atom.image[axis] + (u32)turns);
    }
    return atom;
}

#define CELL_ALONG(axis, place) ((u32)(place) / job.cell_edges[axis])
#define PENCIL_OF(anchor) (CELL_ALONG(2, anchor.place[2]) * job.cells[1] + CELL_ALONG(1, anchor.place[1]))
#define START_OF(pencil, cell) starts[(u64)(pencil) * (job.cells[0] + 1) + (cell)]

KERNEL count_cells(Job job, const GLOBAL Atom* atoms, GLOBAL u32* starts, GLOBAL u32* ranks) {
    if (THREAD >= job.atoms) return;
    Anchor anchor = anchor_of(wrapped(job, load_atom(atoms + THREAD)));
    ranks[THREAD] = atomic_add_u32(&START_OF(PENCIL_OF(anchor), CELL_ALONG(0, anchor.place[0])), 1);
}

// Turns counts into the sums of those before them, and returns the total.
INLINE u32 scan(GLOBAL u32* counts, u32 len, u32 before) {
    for (u32 first = 0; first < len; first += 16) {
        u32 some[16];
        UNROLL for (u32 at = 0; at < 16; at++) some[at] = first + at < len ? counts[first + at] : 0;
        UNROLL for (u32 at = 0; at < 16; at++) {
            if (first + at < len) counts[first + at] = before;
            before += some[at];
        }
    }
    return before;
}

// A thread has a pencil.
KERNEL scan_cells(Job job, GLOBAL u32* starts, GLOBAL u32* pencil_starts) {
    if (THREAD < job.cells[1] * job.cells[2]) pencil_starts[THREAD] = scan(&START_OF(THREAD, 0), job.cells[0] + 1, 0);
}

// For one block.
KERNEL scan_pencils(Job job, GLOBAL u32* pencil_starts) {
    SHARED u32 totals[BLOCK_SIZE];
    u32 pencils = job.cells[1] * job.cells[2], share = (pencils + BLOCK_SIZE - 1) / BLOCK_SIZE;
    u32 first = min(THREAD_ID * share, pencils), len = min(share, pencils - first), total = 0, before = 0;
    for (u32 at = 0; at < len; at++) total += pencil_starts[first + at];
    totals[THREAD_ID] = total;
    BARRIER();
    for (u32 other = 0; other < THREAD_ID; other++) before += totals[other];
    scan(pencil_starts + first, len, before);
}

KERNEL sort_atoms(Job job, const GLOBAL Atom* atoms, const GLOBAL u32* starts, const GLOBAL u32* pencil_starts,
                  const GLOBAL u32* ranks, GLOBAL Atom* sorted, GLOBAL Anchor* anchors, GLOBAL Point* points) {
    if (THREAD >= job.atoms) return;
    Atom atom = wrapped(job, load_atom(atoms + THREAD));
    Anchor anchor = anchor_of(atom);
    u32 pencil = PENCIL_OF(anchor);
    u32 slot = pencil_starts[pencil] + START_OF(pencil, CELL_ALONG(0, anchor.place[0])) + ranks[THREAD];
    store_atom(sorted + slot, atom);
    store_anchor(anchors + slot, anchor);
    store_point(points + slot, point_of(atom));
}

// How far a place is from a cell along an axis.
INLINE float gap(i32 place, u32 cell, u32 edge) {
    return (float)max(max((i32)(cell * edge) - place, place - (i32)(cell * edge + edge)), 0);
}

KERNEL list_neighbours(Job job, GLOBAL Status* status, const GLOBAL Anchor* anchors, const GLOBAL u32* starts,
                       const GLOBAL u32* pencil_starts, GLOBAL u32* lengths, GLOBAL Four* lists) {
    u32 slot = THREAD, found = 0;
    if (slot >= job.atoms) return;
    Anchor own = load_anchor(anchors + slot);
    Four four = {{slot, slot, slot, slot}};
    i32 reach = (i32)job.reach + 1;
    ROLLED for (int image = 0; image < 27; image++) {
        i32 shifts[3] = {image % 3 - 1, image / 3 % 3 - 1, image / 9 - 1}, place[3], low[3], high[3];
        u32 moved = 0;
        UNROLL for (int axis = 0; axis < 3; axis++) {
            place[axis] = own.place[axis] - shifts[axis] * job.coarse_edges[axis];
            low[axis] = max(place[axis] - reach, 0), high[axis] = min(place[axis] + reach, job.coarse_edges[axis]);
            moved |= ((u32)shifts[axis] & 3) << (INDEX_BITS + 2 * axis);
        }
        if (low[0] > high[0] || low[1] > high[1] || low[2] > high[2]) continue;
        u32 first_y = CELL_ALONG(1, low[1]), last_y = CELL_ALONG(1, high[1]), last_z = CELL_ALONG(2, high[2]);
        ROLLED for (u32 z = CELL_ALONG(2, low[2]); z <= last_z; z++) {
            ROLLED for (u32 y = first_y; y <= last_y; y++) {
                float gap_y = gap(place[1], y, job.cell_edges[1]), gap_z = gap(place[2], z, job.cell_edges[2]);
                float left = job.reach * job.reach - gap_y * gap_y - gap_z * gap_z;
                i32 chord = (i32)sqrt(fmax(left, 0.0f)) + 1;
                i32 from = max(place[0] - chord, 0), to = min(place[0] + chord, job.coarse_edges[0]);
                if (left <= 0.0f || from > to) continue;
                u32 pencil = z * job.cells[1] + y, base = pencil_starts[pencil];
                u32 end = base + START_OF(pencil, CELL_ALONG(0, to) + 1);
                for (u32 other = base + START_OF(pencil, CELL_ALONG(0, from)); other < end; other++) {
                    Anchor theirs = load_anchor(anchors + other);
                    float apart[3];
                    UNROLL for (int axis = 0; axis < 3; axis++) apart[axis] = (float)(place[axis] - theirs.place[axis]);
                    if (SQUARED(apart) < job.reach * job.reach && other != slot) {
                        Four more = {{other | moved, four.entry[0], four.entry[1], four.entry[2]}};
                        four = more;
                        if (++found % 4 == 0 && found / 4 <= job.room)
                            store_four(lists + (u64)(found / 4 - 1) * job.atoms + slot, four);
                    }
                }
            }
        }
    }
    u32 length = (found + 3) / 4;
    UNROLL for (u32 n = 1; n < 4; n++) four.entry[n] = n < found % 4 ? four.entry[n] : slot;
    if (length > job.room) {
        atomic_max_u32(&status->wanted_room, length);
        atomic_max_u32(&status->halted_in, job.phase);
    } else if (found % 4 != 0) {
        store_four(lists + (u64)(length - 1) * job.atoms + slot, four);
    }
    lengths[slot] = length;
}
