// Steps of relaxation: the twin of src/relax/step.rs. A launch takes several only where a tile is a whole
// board. One that takes none writes out the boards as they are.
//
// Sums go round three slots, in a launch and between launches: one is read, one is added to, and one is
// cleared.

#define UNITS 0x1p19f
#define NOISE_STREAM 1

typedef struct {
    u64 cells, gains;
    float mu, padding;
} State;

INLINE u32 in_units(float x) { return f32_to_bits(x + 16.0f) - f32_to_bits(16.0f); }

INLINE float settle(const Job* job, State* state) {
    float excess = (float)((i64)state->cells - job->target_units) / UNITS;
    float gain = IS_ADAM ? (float)state->gains / UNITS / job->epsilon : job->free;
    float change = (job->pull * excess - state->mu) / (1.0f + fmax(job->pull, 0.0f) * job->size * gain);
    state->mu += change;
    return job->size * (gain / job->free) * change;
}

typedef struct {
    GLOBAL float *next, *means, *squares;
    float mu, weights[2];
    u32 step, board;
} Step;

// Stores a cell, and adds it and its gain to the thread's sums.
INLINE void step_cell(const Job* job, const Step* step, const GLOBAL float* pins, u32 at, float x, float gradient,
        u32* sums) {
    float direction = gradient + step->mu;
    bool is_pinned = HAS(PINS) && pins[at] >= 0.0f;
    if (IS_ADAM) {
        float mean = fma(gradient - step->means[at], 0.1f, step->means[at]);
        float square = fma(direction * direction - step->squares[at], 0.01f, step->squares[at]);
        float gain = 1.0f / (sqrt(square / step->weights[1]) + job->epsilon);
        step->means[at] = mean, step->squares[at] = square;
        direction = (mean / step->weights[0] + step->mu) * gain;
        sums[1] += in_units(is_pinned ? 0.0f : gain * job->epsilon) + 1;
    }
    float z = fma(direction, -job->size, x);
    if (IS_NOISY) {
        Random random = philox(job->seed, at, step->step + 1, step->board, NOISE_STREAM);
        float pair[2];
        normals(random.word[0], random.word[1], pair);
        z = fma(pair[0], job->noise, z);
    }
    step->next[at] = z;
    sums[0] += in_units(is_pinned ? x : within_unit(z));
}

// A cell of the board's first half steps with the one opposite it through the center. Their mirror images are
// then in rows that are in the cache. All the loads of `pairs` pairs come before any store.
INLINE Cell step_pairs(const Job* job, const Step* step, Source source, const GLOBAL float* field, Cell cell,
        int pairs, u32* sums) {
    float x[4], gradient[4];
    u32 places[4];
    UNROLL for (int at = 0; at < 2 * pairs; at++) {
        Cell opposite = {job->cells - 1 - cell.at, job->rows - 1 - cell.row, job->columns - 1 - cell.column};
        Cell own = at % 2 ? opposite : cell;
        places[at] = own.at, x[at] = value(job, source, own.at);
        gradient[at] = local_gradient(job, source, field, own, x[at]);
        if (at % 2) cell = next_cell(job, cell);
    }
    UNROLL for (int at = 0; at < 2 * pairs; at++) {
        bool is_repeat = pairs == 1 && at == 1 && places[0] == places[1];
        if (!is_repeat) step_cell(job, step, source.pins, places[at], x[at], gradient[at], sums);
    }
    return cell;
}

INLINE void step_tile(const Job* job, const Step* step, Source source, const GLOBAL float* field, Cell cell, u32* sums) {
    u32 end = (TILE_ID % job->tiles + 1) * (TILE / 2);
    while (cell.at + TILE_THREADS < min(end, job->cells / 2)) cell = step_pairs(job, step, source, field, cell, 2, sums);
    ROLLED while (cell.at < min(end, (job->cells + 1) / 2)) cell = step_pairs(job, step, source, field, cell, 1, sums);
}

KERNEL relax(BOARD_PARAMETERS, GLOBAL float* even, GLOBAL float* odd, GLOBAL float* means, GLOBAL float* squares,
        GLOBAL State* states) {
    SHARED u32 all[BLOCK_SIZE / TILE_THREADS * 3 * 2];
    LOCAL u32* own = all + THREAD_ID / TILE_THREADS * 3 * 2;
    u32 board = TILE_ID / job.tiles;
#if TILE_THREADS < BLOCK_SIZE
    if (board >= job.boards) return;
#endif
    u64 origin = (u64)board * job.cells;
    even += origin, odd += origin, states += 3 * (u64)board;
    State state = states[job.slot];
    Step step = {odd, means + origin, squares + origin, 0.0f, {job.weights[0], job.weights[1]}, job.first_step,
            job.first_board + board};
    Cell first = first_cell(&job, TILE / 2);
    if (job.first_step == job.end_step) {
        Source source = {step.step % 2 ? odd : even, pins, step.step ? settle(&job, &state) : 0.0f};
        for (u32 at = first_cell(&job, TILE).at; at < end_of_tile(&job); at += TILE_THREADS) {
            (step.step % 2 ? even : odd)[at] = value(&job, source, at);
        }
    }

#if TILE_THREADS < BLOCK_SIZE
    // A warp keeps its board in the block's memory for the length of the launch.
    SHARED float copies[BLOCK_SIZE / TILE_THREADS][2][WARP_CELLS];
    GLOBAL float* stored[2] = {even, odd};
    even = copies[THREAD_ID / TILE_THREADS][0], odd = copies[THREAD_ID / TILE_THREADS][1];
    for (u32 at = RANK; at < job.cells; at += TILE_THREADS) {
        even[at] = odd[at] = (job.first_step % 2 ? stored[1] : stored[0])[at];
    }
#endif
    if (RANK < 3 * 2) own[RANK] = 0;
    BARRIER_OF(TILE_THREADS);
    for (u32 number = job.first_step; number < job.end_step; number++) {
        Source source = {number % 2 ? odd : even, pins, number ? settle(&job, &state) : 0.0f};
        step.next = number % 2 ? even : odd, step.mu = state.mu, step.step = number;
        step.weights[0] = fma(1.0f - step.weights[0], 0.1f, step.weights[0]);
        step.weights[1] = fma(1.0f - step.weights[1], 0.01f, step.weights[1]);
        u32 sums[2] = {0, 0}, slot = number % 3;
        step_tile(&job, &step, source, field, first, sums);
        add_together(own + 2 * slot, sums[0]);
        if (IS_ADAM) add_together(own + 2 * slot + 1, sums[1]);
        if (RANK < 2) own[2 * ((slot + 1) % 3) + RANK] = 0;
        BARRIER_OF(TILE_THREADS);
        state.cells = own[2 * slot], state.gains = own[2 * slot + 1];
    }

#if TILE_THREADS < BLOCK_SIZE
    for (u32 at = RANK; at < job.cells; at += TILE_THREADS) {
        (job.end_step % 2 ? stored[1] : stored[0])[at] = (job.end_step % 2 ? odd : even)[at];
    }
#endif
    if (RANK == 0 && job.first_step < job.end_step) {
        GLOBAL State *next = states + (job.slot + 1) % 3, *after = states + (job.slot + 2) % 3;
        atomic_add_u64(&next->cells, state.cells);
        if (IS_ADAM) atomic_add_u64(&next->gains, state.gains);
        if (TILE_ID % job.tiles == 0) next->mu = state.mu, after->cells = 0, after->gains = 0;
    }
}
