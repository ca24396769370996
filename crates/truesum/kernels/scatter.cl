// Stores results that the host finished. Each is a byte offset and then the bits.

KERNEL scatter(INPUT_PARAMETERS, const GLOBAL u64* results, GLOBAL u8* out) {
    u64 entry = (job.first_group + GROUP_ID) * GROUP_SIZE + THREAD_ID;
    if (entry < job.outputs) store_bits(out + results[2 * entry], results[2 * entry + 1], OUTPUT_SIZE);
}
