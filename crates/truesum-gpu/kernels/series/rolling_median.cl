// Each thread slides a window along a segment, with its keys in two heaps. The twin of `Halves` in truesum-series.
//
// The heaps are in scratch memory, with all the threads' nodes of one index side by side.

#define ABSENT 0xffffffffu

typedef struct {
    // Each heap has room for `room` nodes. The upper half's keys are complemented.
    GLOBAL Key* keys;
    GLOBAL u32 *slots, *places;
    u64 stride;
    u32 room, lens[2];
} Halves;

#define NODE(side, index) (((side) * (u64)halves->room + (index)) * halves->stride)

INLINE void put(Halves* halves, u32 side, u32 index, Key key, u32 slot) {
    halves->keys[NODE(side, index)] = key, halves->slots[NODE(side, index)] = slot, halves->places[slot * halves->stride] = 2 * index + side;
}

INLINE void sift(Halves* halves, u32 side, u32 index, Key key, u32 slot) {
    ROLLED while (true) {
        u32 other = (index - 1) / 2, len = halves->lens[side];
        if (index == 0 || halves->keys[NODE(side, other)] >= key) {
            other = 2 * index + 1;
            if (other + 1 < len && halves->keys[NODE(side, other + 1)] > halves->keys[NODE(side, other)]) other++;
            if (other >= len || halves->keys[NODE(side, other)] <= key) break;
        }
        put(halves, side, index, halves->keys[NODE(side, other)], halves->slots[NODE(side, other)]);
        index = other;
    }
    put(halves, side, index, key, slot);
}

INLINE void take_out(Halves* halves, u32 side, u32 index) {
    u32 last = --halves->lens[side];
    if (index < last) sift(halves, side, index, halves->keys[NODE(side, last)], halves->slots[NODE(side, last)]);
}

INLINE void replace(Halves* halves, u32 slot, u32 place, bool has_key, Key key) {
    u32 side = place == ABSENT ? halves->lens[0] - halves->lens[1] : place % 2;
    halves->places[slot * halves->stride] = ABSENT;
    if (has_key) {
        sift(halves, side, place == ABSENT ? halves->lens[side]++ : place / 2, side ? ~key : key, slot);
    } else if (place != ABSENT) {
        take_out(halves, side, place / 2);
        if (halves->lens[0] - halves->lens[1] > 1) {
            key = ~halves->keys[NODE(1 - side, 0)], slot = halves->slots[NODE(1 - side, 0)];
            take_out(halves, 1 - side, 0);
            sift(halves, side, halves->lens[side]++, key, slot);
        }
    }
    if (halves->lens[1] > 0 && halves->keys[NODE(0, 0)] > (Key)~halves->keys[NODE(1, 0)]) {
        Key keys[2] = {halves->keys[NODE(0, 0)], halves->keys[NODE(1, 0)]};
        u32 slots[2] = {halves->slots[NODE(0, 0)], halves->slots[NODE(1, 0)]};
        ROLLED for (side = 0; side < 2; side++) sift(halves, side, 0, ~keys[1 - side], slots[1 - side]);
    }
}

// Only the first `nodes` threads have heaps.
KERNEL rolling_median(PARAMETERS(Job)) {
    const Job* job = &given;
    u64 thread = (u64)BLOCK_ID * BLOCK_SIZE + THREAD_ID, width = job->behind + 1 + job->ahead, room = width / 2 + 1;
    GLOBAL Key* keys = (GLOBAL Key*)(scratch + job->totals);
    GLOBAL u32* slots = (GLOBAL u32*)(keys + 2 * room * job->nodes);
    for (u64 task = thread; thread < job->nodes && task < job->tasks; task += job->nodes) {
        Segment own = segment_at(job, scratch, task, false);
        Halves both = {keys + thread, slots + thread, slots + 2 * room * job->nodes + thread, job->nodes, (u32)room, {0, 0}}, *halves = &both;
        u64 start = own.first - lesser(own.first, job->behind), nan_leaves = 0;
        u32 slot = 0;
        ROLLED for (u64 element = start; element < own.first + own.len + job->ahead; element++) {
            bool is_there = element < job->exact.elements;
            Key bits = is_there ? (Key)load_bits(ELEMENT_AT(own.at, element), INPUT_SIZE) : 0;
            bool is_number = !is_nan(bits, INPUT_KIND, INPUT_SIZE);
            if (!is_number && !SKIP_NAN) nan_leaves = element + width;
            replace(halves, slot, element < start + width ? ABSENT : halves->places[slot * halves->stride], is_there && is_number, ordered(bits));
            slot = slot + 1 == width ? 0 : slot + 1;
            if (element < own.first + job->ahead) continue;
            u32 count = halves->lens[0] + halves->lens[1];
            GLOBAL u8* to = ENTRY_AT(own.at, element - job->ahead);
            if (count == 0 || count < job->min_count || element < nan_leaves) store_nan(to);
            else store_quantile(job, to, middle_of(count), halves->keys[NODE(0, 0)], count % 2 ? 0 : ~halves->keys[NODE(1, 0)]);
        }
    }
}
