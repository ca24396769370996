// Joins each output's partials. Slot 0 carries the total from one piece of a host array to the next.

// Loads in flight at once. This kernel is all latency.
#define BATCH 5

KERNEL merge_splits(PARAMETERS(Job)) {
    Job* job = &given;
    SHARED Shared shared;
    Inputs inputs = {values, second, mask};
    BEGIN_OUTPUTS(shared);
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();
    u32 lane = THREAD_ID & (job->lanes - 1);
    u64 blocks_first = (job->first_block + BLOCK_ID) * job->items, output = blocks_first + THREAD_ID / job->lanes;

    Partial total = empty_partial();
    for (u32 first = job->first_slot + lane; first < job->end_slot && output < job->outputs; first += BATCH * job->lanes) {
        Partial loaded[BATCH];
        UNROLL for (int at = 0; at < BATCH; at++) {
            u32 slot = first + at * job->lanes;
            loaded[at] = slot < job->end_slot ? PARTIALS[slot * job->outputs + output] : empty_partial();
        }
        UNROLL for (int at = 0; at < BATCH; at++) total = merge_partials(total, loaded[at]);
    }
    total = merge_lanes(total, lane, job->lanes, 1, true, shared.room.partials);

    if (lane == 0 && output < job->outputs) {
        Offsets at = locate(job->header.start, job->kept, scratch, output);
        if (!job->finishes) PARTIALS[output] = total;
        else if (!store_result(job, total, origin_of(job, inputs, at), out + at.out, mailbox)) LEAVE_UNDECIDED(shared, output, blocks_first);
    }
    END_OUTPUTS(shared, blocks_first);
}
