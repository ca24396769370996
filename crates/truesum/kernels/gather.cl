// Copies `chunks` elements of each listed output, from position `first_index` on, for the host to
// multiply. An element that is left out becomes ONE_BITS.

KERNEL gather(INPUT_PARAMETERS, const GLOBAL u64* listed, GLOBAL u64* elements) {
    Inputs inputs = GATHER_INPUTS;
    u64 thread = (job.first_group + GROUP_ID) * GROUP_SIZE + THREAD_ID;
    if (thread >= job.outputs * job.chunks) return;
    Offsets start = locate(job.start, job.kept, dims, listed[thread / job.chunks]);
    Bits x, y;
    bool kept = load_element(inputs, locate(start, job.reduced, dims, job.first_index + thread % job.chunks), &x, &y);
    elements[thread] = kept ? x : ONE_BITS;
}
