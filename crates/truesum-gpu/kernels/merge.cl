// Joins each output's partials. Slot 0 carries the total from one piece of a host array to the next.

// Loads in flight at once. This kernel is all latency.
#define BATCH 5

KERNEL merge_splits(PARAMETERS) {
    Job* job = &given;
    SHARED Partial shared[BLOCK_SIZE];
    Inputs inputs = {values, second, mask};
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();
    u32 lane = THREAD_ID & (job->lanes - 1);
    u64 output = (job->first_block + BLOCK_ID) * job->items + THREAD_ID / job->lanes;

    Partial total = empty_partial();
    for (u32 first = job->first_slot + lane; first < job->end_slot && output < job->outputs; first += BATCH * job->lanes) {
        Partial loaded[BATCH];
        UNROLL for (int at = 0; at < BATCH; at++) {
            u32 slot = first + at * job->lanes;
            loaded[at] = slot < job->end_slot ? PARTIALS[slot * job->outputs + output] : empty_partial();
        }
        UNROLL for (int at = 0; at < BATCH; at++) total = merge_partials(total, loaded[at]);
    }
    total = merge_lanes(total, lane, job->lanes, 1, true, shared);

    if (lane == 0 && output < job->outputs) {
        Offsets at = locate(job->header.start, job->kept, scratch, output);
        if (job->finishes) store_result(job, total, origin_of(job, inputs, at), output, out + at.out, scratch, mailbox);
        else PARTIALS[output] = total;
    }
}
