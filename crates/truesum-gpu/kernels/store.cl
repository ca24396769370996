// Copies bytes from the launch itself, so that a CUDA graph holds them.

typedef struct {
    Header header;
    // The first `period` bytes are repeated up to `len`. Each block takes a chunk.
    u64 len, period, chunk;
    u8 bytes[STORED_BYTES];
} Job;

KERNEL store(PARAMETERS(Job)) {
    Job* job = &given;
    u64 end = lesser((BLOCK_ID + 1) * job->chunk, job->len);
    for (u64 at = BLOCK_ID * job->chunk + THREAD_ID; at < end; at += BLOCK_SIZE) {
        out[job->header.start.out + at] = job->bytes[at - divide(at, job->period) * job->period];
    }
}
