// The moves of a sweep: the twin of src/chains/cpu.rs, which explains them.

typedef struct {
    u64 seed;
    float count_weight, count_fraction, symmetry;
    // The sweep of the first temperature, and the temperatures and colours that this launch takes.
    u32 first_sweep, first_turn, end_turn, first_colour, end_colour;
    // If several blocks share a bundle of chains, a launch takes one colour.
    u32 lanes, parts;
    u32 spins, sites;
    u32 has_many_images, padding;
} Job;

typedef char job_matches_the_host[sizeof(Job) == JOB_BYTES ? 1 : -1];

typedef struct {
    u32 cell, neighbours[4], images[6];
    float bias, coupling;
    int size;
} Site;

#define LN_2 0x1.62e43p-1f
#define SPIN(cell) spins[(u64)(cell) * job->lanes]

INLINE float cost_of(const Job* job, const GLOBAL Site* site, const GLOBAL i8* spins) {
    float cost = site->bias;
    if (job->symmetry != 0.0f) {
        int images = SPIN(site->images[0]) + SPIN(site->images[1]) + SPIN(site->images[2]);
        if (job->has_many_images) images += SPIN(site->images[3]) + SPIN(site->images[4]) + SPIN(site->images[5]);
        cost += job->symmetry * (float)images;
    }
    int around = SPIN(site->neighbours[0]) + SPIN(site->neighbours[1]) + SPIN(site->neighbours[2]) +
            SPIN(site->neighbours[3]);
    return cost + site->coupling * (float)around;
}

INLINE float threshold(u32 word, float scale) {
    float odd = (float)(word >> 8 | 1);
    int whole;
    float rest = log2_f32(odd / (0x1p24f - odd), &whole);
    return ((float)whole + rest) * scale;
}

INLINE float count_cost(const Job* job, int excess, int gain) {
    return job->count_weight * (float)gain * (2.0f * ((float)excess - job->count_fraction) + (float)gain);
}

INLINE void visit(const Job* job, const GLOBAL Site* site, const GLOBAL Site* partner, float flip, float trade,
        GLOBAL i8* spins, int* excess) {
    float cost = cost_of(job, site, spins);
    int own = SPIN(site->cell), gain = own * site->size;
    if ((float)own * cost + count_cost(job, *excess, gain) < flip) *excess += gain, own = -own;

    int other = partner == site ? own : SPIN(partner->cell);
    SPIN(site->cell) = (i8)-own;
    gain = own * (site->size - partner->size);
    if (own * other < 0 && (float)own * (cost - cost_of(job, partner, spins)) + count_cost(job, *excess, gain) < trade) {
        *excess += gain, SPIN(partner->cell) = (i8)own;
    } else {
        SPIN(site->cell) = (i8)own;
    }
}

INLINE void visit_quad(const Job* job, const GLOBAL Site* sites, u32 quad, u32 sweep, u32 chain, float scale,
        GLOBAL i8* spins, int* excess) {
    Random flips = philox(job->seed, quad, sweep, chain, FLIP_STREAM);
#if IS_COUNTED
    Random trades = philox(job->seed, quad, sweep, chain, TRADE_STREAM);
    Random partners = philox(job->seed, quad, sweep, 0, PARTNER_STREAM);
    UNROLL for (int at = 0; at < 4; at++) {
        const GLOBAL Site* partner = sites + multiply_high_u32(partners.word[at], job->sites);
        visit(job, sites + 4 * quad + at, partner, threshold(flips.word[at], scale),
                threshold(trades.word[at], scale), spins, excess);
    }
#else
    // The sites are of one colour, so all can be read before any is written.
    int after[4];
    UNROLL for (int at = 0; at < 4; at++) {
        int own = SPIN(sites[4 * quad + at].cell);
        after[at] = (float)own * cost_of(job, sites + 4 * quad + at, spins) < threshold(flips.word[at],
                scale) ? -own : own;
    }
    UNROLL for (int at = 0; at < 4; at++) {
        if (after[at] != 0) SPIN(sites[4 * quad + at].cell) = (i8)after[at];
    }
#endif
}
