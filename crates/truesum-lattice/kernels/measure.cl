// Rounds of one chain in each block: sweeps, a move of clusters, and a tally. The twin of src/chains/measure/cpu.rs
// and clusters.rs, which explains the move.

typedef struct {
    // Its turns are rounds here.
    Job job;
    // Of the biases.
    double unit;
    // At each temperature.
    u32 chains;
    u32 first_block, quads_of_pairs, biases;
} Rounds;

typedef struct {
    u64 seed;
    float count_weight, count_fraction, temperature;
    u32 limits[2], prefers_unlike;
} Bath;

typedef struct {
    u32 later, earlier, kind;
} Pair;

#define EACH(index, count) for (u32 index = THREAD_ID; index < (count); index += BLOCK_SIZE)

// Other threads change the trees meanwhile, but only ever give a node another of its ancestors as its parent.
INLINE u32 root_of(GLOBAL u32* parents, u32 node) {
    volatile GLOBAL u32* latest = parents;
    for (u32 parent = latest[node]; parent != node; parent = latest[node]) {
        u32 above = latest[parent];
        if (above != parent) latest[node] = above;
        node = above;
    }
    return node;
}

INLINE void join(GLOBAL u32* parents, u32 first, u32 second) {
    bool is_joined = false;
    while (!is_joined) {
        first = root_of(parents, first), second = root_of(parents, second);
        u32 later = max(first, second);
        is_joined = first == second || atomic_cas_u32(parents + later, later, min(first, second)) == later;
    }
}

INLINE void bind_quad(const Bath* bath, const GLOBAL Pair* pairs, Random random, const GLOBAL i8* spins,
        GLOBAL u32* parents) {
    UNROLL for (int at = 0; at < 4; at++) {
        Pair pair = pairs[at];
        bool is_preferred = (spins[pair.later] != spins[pair.earlier]) == (bath->prefers_unlike >> pair.kind & 1);
        u32 limit = pair.kind ? bath->limits[1] : bath->limits[0];
        if (is_preferred && random.word[at] < limit) join(parents, pair.later + 1, pair.earlier + 1);
    }
}

// Adds the thread's part of `Tally` in src/chains/pairs.rs.
INLINE void add_tally(const Rounds* rounds, const GLOBAL Pair* pairs, const GLOBAL i64* biases, const GLOBAL i8* spins,
        GLOBAL u64* tally) {
    u64 neighbours = 0, images = 0, on = 0, bias = 0;
    for (u64 at = THREAD_ID; at < 4 * (u64)rounds->quads_of_pairs; at += BLOCK_SIZE) {
        u32 is_unlike = spins[pairs[at].later] != spins[pairs[at].earlier];
        neighbours += is_unlike & ~pairs[at].kind, images += is_unlike & pairs[at].kind;
    }
    EACH(cell, rounds->job.spins) on += spins[cell] < 0;
    EACH(cell, rounds->biases) bias += spins[cell] < 0 ? (u64)biases[cell] : 0;
    if (neighbours != 0) atomic_add_u64(tally, neighbours);
    if (images != 0) atomic_add_u64(tally + 1, images);
    if (on != 0) atomic_add_u64(tally + 2, on);
    if (bias != 0) atomic_add_u64(tally + 3, bias);
}

KERNEL measure(Rounds rounds, const GLOBAL Site* sites, const GLOBAL u32* colour_starts, const GLOBAL i8* held,
        const GLOBAL Pair* pairs, const GLOBAL i64* biases, const GLOBAL Bath* baths, GLOBAL i8* spins,
        GLOBAL int* excesses, GLOBAL u32* parents, GLOBAL u64* costs, GLOBAL u64* tallies) {
    u64 block = rounds.first_block + BLOCK_ID;
    u32 chain = block % rounds.chains;
    Bath bath = baths[block / rounds.chains];
    Job job = rounds.job;
    job.seed = bath.seed, job.lanes = 1;
    float scale = bath.temperature * LN_2;
    spins += block * job.spins, tallies += 4 * block * (job.end_turn - job.first_turn);
    parents += block * (job.spins + 1), costs += block * (job.spins + 1);
    int excess = excesses[block];
    for (u32 round = job.first_turn; round < job.end_turn; round++) {
        for (u32 turn = 0; turn < SWEEPS_PER_ROUND * job.end_colour; turn++) {
            u32 sweep = round * SWEEPS_PER_ROUND + turn / job.end_colour, colour = turn % job.end_colour;
            // A count ties all the sites, so the first thread takes them in turn.
            u32 end = IS_COUNTED && THREAD_ID > 0 ? 0 : colour_starts[colour + 1] / 4;
            for (u32 quad = colour_starts[colour] / 4 + THREAD_ID; quad < end; quad += IS_COUNTED ? 1 : BLOCK_SIZE) {
                visit_quad(&job, sites, quad, sweep, chain, scale, spins, &excess);
            }
            FULL_BARRIER();
        }
#if !IS_COUNTED
        EACH(node, job.spins + 1) parents[node] = node > 0 && held[node - 1] == 0 ? node : 0;
        EACH(cell, rounds.biases) costs[cell + 1] = 0;
        FULL_BARRIER();
        EACH(quad, rounds.quads_of_pairs) {
            bind_quad(&bath, pairs + 4 * (u64)quad, philox(job.seed, quad, round, chain, BOND_STREAM), spins, parents);
        }
        FULL_BARRIER();
        EACH(cell, rounds.biases) {
            u32 root = root_of(parents, cell + 1);
            if (root > 0) atomic_add_u64(costs + root, spins[cell] * biases[cell]);
        }
        FULL_BARRIER();
        EACH(cell, job.spins - 1) {
            u32 root = root_of(parents, cell + 1), first = root - 1;
            if (root == 0) continue;
            Random random = philox(job.seed, first / 4, round, chain, CLUSTER_STREAM);
            u32 word = first & 2 ? (first & 1 ? random.word[3] : random.word[2]) : first & 1 ? random.word[1] : random.word[0];
            double cost = rounds.biases > 0 ? (double)(i64)((volatile GLOBAL u64*)costs)[root] * rounds.unit : 0.0;
            if (cost < (double)threshold(word, scale)) spins[cell] = (i8)-spins[cell];
        }
        FULL_BARRIER();
#endif
        add_tally(&rounds, pairs, biases, spins, tallies + 4 * (u64)(round - job.first_turn));
        FULL_BARRIER();
    }
    if (IS_COUNTED && THREAD_ID == 0) excesses[block] = excess;
}
