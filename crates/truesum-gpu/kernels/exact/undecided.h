// How a block finds the outputs that an estimate left undecided. Every thread must call these.

typedef struct {
    // Counted from the block's first output.
    u32 outputs[REGION + BLOCK_SIZE];
    u32 len;
} Undecided;

INLINE u64 next_marked(const ExactJob* job, const GLOBAL u8* scratch, u64 region, u64 end) {
    while (region < end && job->marks != NOWHERE && scratch[job->marks + region / REGION] != MARK) region += REGION;
    return region;
}

// Goes on from `region`, until the list has an output for every thread or there are no more. Returns its length.
INLINE u32 fill_list(const ExactJob* job, const GLOBAL u8* out, GLOBAL u8* scratch, u64 first, u64* region, u64 end, u32 len, LOCAL Undecided* list) {
    do {
        u64 from = len < BLOCK_SIZE ? next_marked(job, scratch, *region, end) : end, bits[REGION / BLOCK_SIZE];
        if (len < BLOCK_SIZE) *region = from + REGION;
        UNROLL for (int n = 0; n < REGION / BLOCK_SIZE; n++) {
            u64 output = from + n * BLOCK_SIZE + THREAD_ID;
            bits[n] = output < end ? load_bits(out + locate(job->header.start, job->kept, scratch, output).out, job->output.size) : 0;
        }
        UNROLL for (int n = 0; n < REGION / BLOCK_SIZE; n++) {
            if (bits[n] == undecided_bits(job->output.size)) list->outputs[atomic_add_u32(&list->len, 1)] = (u32)(from - first) + n * BLOCK_SIZE + THREAD_ID;
        }
        FULL_BARRIER();
        len = list->len;
        if (job->marks != NOWHERE && from < end && THREAD_ID == 0) scratch[job->marks + from / REGION] = 0;
        FULL_BARRIER();
    } while (*region < end && len < BLOCK_SIZE);
    return len;
}

// The mailbox may be across a bus that has no atomics, so each block has a count of its own.
INLINE void count_settled(const ExactJob* job, GLOBAL u64* mailbox, u64 settled) {
    if (settled > 0 && THREAD_ID == 0) mailbox[job->header.mailbox + COUNTS + BLOCK_ID] += settled, mailbox[job->header.mailbox + HAS_COUNTS] = 1;
}
