// Joins each output's partials. Slot 0 carries the total from one piece of a host array to the next.

// Loads in flight at once. This kernel is all latency.
#define BATCH 5

KERNEL merge_splits(INPUT_PARAMETERS, OUTPUT_PARAMETERS) {
    SHARED Partial shared[BLOCK_SIZE];
    Inputs inputs = GATHER_INPUTS;
    u32 lane = THREAD_ID & (job.lanes - 1);
    u64 output = (job.first_block + BLOCK_ID) * job.items + THREAD_ID / job.lanes;

    Partial total = empty_partial();
    for (u32 first = job.first_slot + lane; first < job.end_slot && output < job.outputs; first += BATCH * job.lanes) {
        Partial loaded[BATCH];
        UNROLL for (int at = 0; at < BATCH; at++) {
            u32 slot = first + at * job.lanes;
            loaded[at] = slot < job.end_slot ? partials[slot * job.outputs + output] : empty_partial();
        }
        UNROLL for (int at = 0; at < BATCH; at++) total = merge_partials(total, loaded[at]);
    }
    total = merge_lanes(total, lane, job.lanes, 1, true, shared);

    if (lane == 0 && output < job.outputs) {
        Offsets at = locate(job.start, job.kept, dims, output);
        if (job.finishes) store_result(&job, total, origin_of(&job, inputs, at), output, out + at.out, undecided, signal);
        else partials[output] = total;
    }
}
