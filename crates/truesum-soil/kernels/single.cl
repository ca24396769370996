// One step of one world, in two launches. `changes` has three totals for each step that is queued: the CO2,
// the carbon that colonies gained, and how many fell dormant.

typedef struct {
    Rates rates;
    u32 colonies, deposits;
    u32 step, first_group;
} Job;

#define PARAMETERS                                                                                           \
    Job job, GLOBAL u64 *colonies, GLOBAL u64 *deposits, GLOBAL u64 *shares, const GLOBAL u32 *starts, \
        const GLOBAL u32 *links, const GLOBAL u32 *sharers, GLOBAL u64 *changes, const GLOBAL float *own_rates
#define AGENT ((job.first_group + BLOCK_ID) * BLOCK_SIZE + THREAD_ID)
#define HAS_ENDED (job.step > 0 && changes[3 * (job.step - 1)] == 0)

KERNEL offer(PARAMETERS) {
    if (AGENT < job.deposits && !HAS_ENDED) shares[AGENT] = share_of(job.rates, deposits[AGENT], sharers[AGENT]);
}

KERNEL feed(PARAMETERS) {
    if (AGENT >= job.colonies || HAS_ENDED || colonies[AGENT] >= DORMANT) return;
    u64 before = colonies[AGENT];
    u64 released = feed_colony(rates_of(job.rates, own_rates, AGENT), colonies + AGENT, links + starts[AGENT],
            links + starts[AGENT + 1], shares, deposits);
    u64 gained = (colonies[AGENT] & ~DORMANT) - before;
    if (released > 0) atomic_add_u64(changes + 3 * job.step, released);
    if (gained > 0) atomic_add_u64(changes + 3 * job.step + 1, gained);
    if (colonies[AGENT] >= DORMANT) atomic_add_u64(changes + 3 * job.step + 2, 1);
}
