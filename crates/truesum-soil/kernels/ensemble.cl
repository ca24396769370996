// Whole worlds, each made and run by WORLD_THREADS threads: a warp or a block. The host's side is
// src/gpu/many.rs and launches.rs.

#define RANK (THREAD_ID % WORLD_THREADS)
#define EACH(index, count) for (u32 index = RANK; index < (count); index += WORLD_THREADS)
#define NONE (~0u)
#define DEPTH_STREAM 8

enum { COLONIES, DEPOSITS };

// See src/layout.rs.
typedef struct {
    u64 carbon;
    u32 count, clusters;
    float spread, width, depth;
    u32 padding;
} Scatter;

typedef struct {
    Scatter scatters[2];
    Rates rates;
    // See `reach` in src/links.rs. `inverse` is one over the side of the grid's cells.
    float radius, reach, inverse;
} Plan;

typedef char plan_matches_the_host[sizeof(Plan) == PLAN_BYTES ? 1 : -1];

typedef struct {
    u64 steps, released, biomass;
    u32 dormant, links, has_ended, did_fit;
} End;

// A world, how far it has come, and which plan and slot are its own. Between launches, the slot has the carbon of
// its colonies and then of its deposits.
typedef struct {
    u64 number, layout, steps, released;
    u32 plan, slot;
} Turn;

typedef struct {
    u64 seed, max_steps, steps_per_launch, worlds, slab_bytes, slot_len;
} Job;

// The first 64 bytes of a slab.
typedef struct {
    u64 released, biomass, links;
    // The last step that released CO2.
    u64 lively;
    u32 dormant, next_link;
} Header;

typedef struct {
    HELD Header* header;
    HELD Amount *colonies, *deposits, *shares;
    // Until there are shares, their room holds the colonies' places and a hashed grid: each bucket's first
    // colony, and each colony's next.
    HELD float* places;
    HELD u32 *firsts, *nexts;
    u32 buckets;
    // Where each colony's links start and end.
    HELD u32 *starts, *ends;
    HELD Index *sharers, *links;
    u64 room_for_links;
} World;

INLINE World carve(HELD u8* slab, u64 bytes, u32 colonies, u32 deposits) {
    World world;
    for (world.buckets = 8; world.buckets < colonies; world.buckets *= 2) {}
    u32 grid_bytes = 4 * (AXES + 1) * colonies + 4 * world.buckets, share_bytes = sizeof(Amount) * deposits;
    u32 amount_bytes = sizeof(Amount) * (colonies + deposits) + max(share_bytes, grid_bytes);
    world.header = (HELD Header*)slab;
    world.colonies = (HELD Amount*)(slab + 64), world.deposits = world.colonies + colonies;
    world.shares = world.deposits + deposits;
    world.places = (HELD float*)world.shares, world.nexts = (HELD u32*)world.places + AXES * colonies;
    world.firsts = world.nexts + colonies;
    world.starts = (HELD u32*)(slab + 64 + (amount_bytes + 7) / 8 * 8), world.ends = world.starts + colonies;
    world.sharers = (HELD Index*)(world.ends + colonies), world.links = world.sharers + deposits;
    world.room_for_links = (u64)(slab + bytes - (HELD u8*)world.links) / sizeof(Index);
    return world;
}

INLINE float wrapped(float coordinate, float side) {
    float inside = fma(floor(coordinate / side), -side, coordinate);
    return inside > 0.0f ? fmin(inside, side) : 0.0f;
}

INLINE void place_of(u64 seed, u64 layout, const Plan* plan, int kind, const GLOBAL float* given, u32 index, float* place) {
    if (GIVEN_KINDS >> kind & 1) {
        UNROLL for (int axis = 0; axis < AXES; axis++) place[axis] = given[AXES * index + axis];
        return;
    }
    Scatter scatter = plan->scatters[kind];
    u32 low = (u32)layout, high = (u32)(layout >> 32);
    Random own = philox(seed, index, low, high, kind);
    place[0] = uniform(own.word[0]) * scatter.width, place[1] = uniform(own.word[1]) * scatter.width;
    if (AXES == 3) place[2] = uniform(own.word[3]) * scatter.depth;
    if (scatter.clusters == 0) return;
    Random centre = philox(seed, multiply_high_u32(own.word[2], scatter.clusters), low, high, kind + 2);
    float offsets[2];
    if (AXES == 3 && scatter.depth > 0.0f) {
        Random down = philox(seed, index, low, high, kind + DEPTH_STREAM);
        normals(down.word[0], down.word[1], offsets);
        place[2] = wrapped(fma(offsets[0], scatter.spread, uniform(centre.word[3]) * scatter.depth), scatter.depth);
    }
    if (scatter.width == 0.0f) return;
    normals(own.word[0], own.word[1], offsets);
    UNROLL for (int axis = 0; axis < 2; axis++) {
        place[axis] = wrapped(fma(offsets[axis], scatter.spread, uniform(centre.word[axis]) * scatter.width), scatter.width);
    }
}

// It never falls as a coordinate rises.
INLINE u32 cell_of(const Plan* plan, float coordinate) {
    return (u32)(fmin(fmax(coordinate, 0.0f), 0x1.fffffep127f) * plan->inverse);
}
// The rows that a deposit reaches, in any layers, have different numbers.
INLINE u32 row_in(u32 row, u32 layer) { return row + (layer << 8); }
INLINE u32 layer_of(const Plan* plan, float z) { return AXES == 3 ? cell_of(plan, z) : 0; }
INLINE u32 bucket_of(const World* world, u32 column, u32 row) {
    return (column + (row * 0x9e3779b9u >> 12)) & (world->buckets - 1);
}

// Visits the colonies of one cell that are in reach of a deposit, and returns how many they are. Each one's end moves
// on by a link, which is stored if `stores`.
INLINE u32 link_in_cell(const Plan* plan, const World* world, u32 column, u32 row, u32 deposit, const float* place,
        bool stores) {
    u32 found = 0;
    for (u32 colony = world->firsts[bucket_of(world, column, row)]; colony != NONE; colony = world->nexts[colony]) {
        const HELD float* own = world->places + AXES * colony;
        float y = own[1], z = AXES == 3 ? own[2] : 0.0f, dx = own[0] - place[0], dy = y - place[1];
        float square = AXES == 3 ? dx * dx + dy * dy + (z - place[2]) * (z - place[2]) : dx * dx + dy * dy;
        // Another row may share the bucket.
        if (!(square <= plan->radius * plan->radius) || row_in(cell_of(plan, y), layer_of(plan, z)) != row) continue;
        u32 at = atomic_add_u32(world->ends + colony, 1);
        if (stores) world->links[at] = (Index)deposit;
        found++;
    }
    return found;
}

INLINE u32 link_deposit(const Plan* plan, const World* world, u32 deposit, const float* place, bool stores) {
    u32 found = 0, left = cell_of(plan, place[0] - plan->reach), right = cell_of(plan, place[0] + plan->reach);
    for (u32 layer = layer_of(plan, place[2] - plan->reach); layer <= layer_of(plan, place[2] + plan->reach); layer++) {
        for (u32 row = cell_of(plan, place[1] - plan->reach); row <= cell_of(plan, place[1] + plan->reach); row++) {
            for (u32 column = left; column <= right; column++) {
                found += link_in_cell(plan, world, column, row_in(row, layer), deposit, place, stores);
            }
        }
    }
    return found;
}

KERNEL ensemble(Job job, const GLOBAL Turn* turns, GLOBAL End* ends, const GLOBAL Plan* plans, GLOBAL u8* slabs,
                GLOBAL Amount* slots, const GLOBAL float* colony_places, const GLOBAL u64* colony_carbon,
                const GLOBAL float* deposit_places, const GLOBAL u64* deposit_carbon, const GLOBAL float* own_rates) {
#if IS_SHARED
    SHARED u64 shared[BLOCK_SIZE / WORLD_THREADS * SHARED_SLAB_BYTES / 8];
    u64 slab_bytes = SHARED_SLAB_BYTES;
    HELD u8* slab = (HELD u8*)shared + THREAD_ID / WORLD_THREADS * SHARED_SLAB_BYTES;
#else
    u64 slab_bytes = job.slab_bytes;
    HELD u8* slab = slabs + (BLOCK_ID * BLOCK_SIZE + THREAD_ID) / WORLD_THREADS * slab_bytes;
#endif
    HELD Header* header = (HELD Header*)slab;
    u64 which = (BLOCK_ID * BLOCK_SIZE + THREAD_ID) / WORLD_THREADS;
#if WORLD_THREADS < BLOCK_SIZE
    if (which >= job.worlds) return;
#endif
    if (RANK == 0) {
        header->released = header->biomass = header->links = header->lively = header->dormant = header->next_link = 0;
    }
    u64 layout = turns[which].layout;
    Plan plan = plans[turns[which].plan];
    u32 colonies = plan.scatters[COLONIES].count, deposits = plan.scatters[DEPOSITS].count;
    World world = carve(slab, slab_bytes, colonies, deposits);
    float place[3] = {0.0f, 0.0f, 0.0f};

    EACH(bucket, world.buckets) world.firsts[bucket] = NONE;
    BARRIER_OF(WORLD_THREADS);
    EACH(colony, colonies) {
        place_of(job.seed, layout, &plan, COLONIES, colony_places, colony, place);
        UNROLL for (int axis = 0; axis < AXES; axis++) world.places[AXES * colony + axis] = place[axis];
        world.ends[colony] = 0;
        world.colonies[colony] = (Amount)(GIVEN_KINDS & 1 ? colony_carbon[colony] : plan.scatters[COLONIES].carbon);
        world.nexts[colony] = atomic_swap_u32(world.firsts + bucket_of(&world, cell_of(&plan, place[0]),
                row_in(cell_of(&plan, place[1]), layer_of(&plan, place[2]))), colony);
    }
    BARRIER_OF(WORLD_THREADS);

    // Links are counted, and then stored. Deposits take turns in sets, so each colony's come nearly in order.
    u64 links = 0;
    EACH(deposit, deposits) {
        place_of(job.seed, layout, &plan, DEPOSITS, deposit_places, deposit, place);
        u32 sharers = link_deposit(&plan, &world, deposit, place, false);
        world.sharers[deposit] = (Index)sharers, links += sharers;
        world.deposits[deposit] = (Amount)(GIVEN_KINDS & 2 ? deposit_carbon[deposit] : plan.scatters[DEPOSITS].carbon);
    }
    atomic_add_u64(&header->links, links);
    BARRIER_OF(WORLD_THREADS);
    links = header->links;
    bool fits = links <= world.room_for_links;
    colonies = fits ? colonies : 0, deposits = fits ? deposits : 0;
    EACH(colony, colonies) {
        world.starts[colony] = world.ends[colony] = atomic_add_u32(&header->next_link, world.ends[colony]);
    }
    BARRIER_OF(WORLD_THREADS);
    for (u32 first = 0; first < deposits; first += WORLD_THREADS) {
        if (first + RANK < deposits) {
            place_of(job.seed, layout, &plan, DEPOSITS, deposit_places, first + RANK, place);
            link_deposit(&plan, &world, first + RANK, place, true);
        }
        BARRIER_OF(WORLD_THREADS);
    }
    EACH(colony, colonies) {
        for (u32 start = world.starts[colony], next = start + 1; next < world.ends[colony]; next++) {
            Index deposit = world.links[next];
            u32 at = next;
            for (; at > start && world.links[at - 1] > deposit; at--) world.links[at] = world.links[at - 1];
            world.links[at] = deposit;
        }
    }

    u64 steps = turns[which].steps, last = min(steps + job.steps_per_launch, job.max_steps), released = 0;
    GLOBAL Amount* slot = slots + turns[which].slot * job.slot_len;
    if (steps > 0) {
        EACH(colony, colonies) world.colonies[colony] = slot[colony];
        EACH(deposit, deposits) world.deposits[deposit] = slot[colonies + deposit];
    }
    bool has_ended = false;
    while (steps < last && !has_ended) {
        steps++;
        EACH(deposit, deposits) {
            world.shares[deposit] = share_of(plan.rates, world.deposits[deposit], world.sharers[deposit]);
        }
        BARRIER_OF(WORLD_THREADS);
        Amount breathed = 0;
        EACH(colony, colonies) {
            if (world.colonies[colony] >= DORMANT) continue;
            breathed += feed_colony(rates_of(plan.rates, own_rates, colony), world.colonies + colony,
                    world.links + world.starts[colony], world.links + world.ends[colony], world.shares, world.deposits);
        }
        if (breathed > 0) header->lively = steps;
        released += breathed;
        BARRIER_OF(WORLD_THREADS);
        has_ended = header->lively != steps;
    }
    if (!has_ended) {
        EACH(colony, colonies) slot[colony] = world.colonies[colony];
        EACH(deposit, deposits) slot[colonies + deposit] = world.deposits[deposit];
    }

    u64 biomass = 0;
    u32 dormant = 0;
    EACH(colony, colonies) biomass += world.colonies[colony] & ~DORMANT, dormant += world.colonies[colony] >= DORMANT;
    if (released > 0) atomic_add_u64(&header->released, released);
    if (biomass > 0) atomic_add_u64(&header->biomass, biomass);
    if (dormant > 0) atomic_add_u32(&header->dormant, dormant);
    BARRIER_OF(WORLD_THREADS);
    if (RANK == 0) {
        End end = {steps, turns[which].released + header->released, header->biomass, header->dormant,
                (u32)min(links, (u64)NONE), has_ended, fits};
        ends[which] = end;
    }
}
