// Sweeps of binary boards. A block takes `lanes` chains side by side, and its other threads take other sites of the
// same colour.

KERNEL sweep(Job job, const GLOBAL Site* sites, const GLOBAL u32* colour_starts, GLOBAL i8* spins,
        GLOBAL int* excesses, const GLOBAL float* temperatures) {
    u32 bundle = BLOCK_ID / job.parts, lane = THREAD_ID % job.lanes, chain = bundle * job.lanes + lane;
    u32 first = (BLOCK_ID % job.parts * BLOCK_SIZE + THREAD_ID) / job.lanes;
    u32 stride = IS_COUNTED ? 1 : job.parts * BLOCK_SIZE / job.lanes;
    spins += (u64)bundle * job.lanes * job.spins + lane;
#if IS_COUNTED
    if (first > 0) return;
#endif
    int excess = excesses[chain];
    for (u32 turn = job.first_turn; turn < job.end_turn; turn++) {
        for (u32 colour = job.first_colour; colour < job.end_colour; colour++) {
            for (u32 quad = colour_starts[colour] / 4 + first; quad < colour_starts[colour + 1] / 4; quad += stride) {
                visit_quad(&job, sites, quad, job.first_sweep + turn, chain, temperatures[turn] * LN_2,
                        spins, &excess);
            }
#if !IS_COUNTED
            FULL_BARRIER();
#endif
        }
    }
    if (IS_COUNTED) excesses[chain] = excess;
}
