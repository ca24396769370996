// The benchmark's yardstick: an ordinary f32 sum, which reads its bytes as fast as the device allows.

KERNEL plain_sum(const GLOBAL u8* values, u64 vectors, u64 groups, GLOBAL float* totals) {
    SHARED float shared[BLOCK_SIZE];
    float total = 0.0f;
    for (u64 first = (u64)BLOCK_ID * 4 * BLOCK_SIZE + THREAD_ID; first < vectors; first += groups * 4 * BLOCK_SIZE) {
        u32 words[16];
        UNROLL for (int load = 0; load < 4; load++) load_16_bytes(values + 16 * (first + load * BLOCK_SIZE), words + 4 * load);
        UNROLL for (int at = 0; at < 16; at++) total += f32_from_bits(words[at]);
    }
    for (u32 distance = BLOCK_SIZE / 2; distance > 0; distance /= 2) {
        shared[THREAD_ID] = total;
        BARRIER();
        if (THREAD_ID < distance) total += shared[THREAD_ID + distance];
        BARRIER();
    }
    if (THREAD_ID == 0) totals[BLOCK_ID] = total;
}
