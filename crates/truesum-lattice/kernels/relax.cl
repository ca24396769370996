// Steps of relaxation: the twin of src/relax/cpu.rs. A launch takes several only where a group has a whole
// board. One that takes none writes out the boards as they are.
//
// Sums go round three slots, in a group and between launches: one is read, one is added to, and one is cleared.

#define UNITS 0x1p19f
#define NOISE_STREAM 1
// A thread loads for this many cells before it stores any.
#define BATCH 4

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
INLINE void step_cell(const Job* job, const Step* step, const GLOBAL float* pins, u32 at, float x, float gradient, u32* sums) {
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

INLINE void step_tile(const Job* job, const Step* step, Source source, const GLOBAL float* field, Cell cell, u32* sums) {
    u32 end = end_of_tile(job);
    while (cell.at + (BATCH - 1) * GROUP_SIZE < end) {
        float x[BATCH], gradient[BATCH];
        u32 first = cell.at;
        UNROLL for (int at = 0; at < BATCH; at++, cell = next_cell(job, cell)) {
            x[at] = value(job, source, cell.at);
            gradient[at] = local_gradient(job, source, field, cell, x[at]);
        }
        UNROLL for (int at = 0; at < BATCH; at++) step_cell(job, step, source.pins, first + at * GROUP_SIZE, x[at], gradient[at], sums);
    }
    ROLLED for (; cell.at < end; cell = next_cell(job, cell)) {
        float x = value(job, source, cell.at);
        step_cell(job, step, source.pins, cell.at, x, local_gradient(job, source, field, cell, x), sums);
    }
}

KERNEL relax(BOARD_PARAMETERS, GLOBAL float* even, GLOBAL float* odd, GLOBAL float* means, GLOBAL float* squares, GLOBAL State* states) {
    SHARED u32 own[3 * 2];
    u32 board = GROUP_ID / job.tiles;
    u64 origin = (u64)board * job.cells;
    even += origin, odd += origin, states += 3 * (u64)board;
    State state = states[job.slot];
    Step step = {odd, means + origin, squares + origin, 0.0f, {job.weights[0], job.weights[1]}, job.first_step, job.first_board + board};
    Cell first = first_cell(&job);
    if (job.first_step == job.end_step) {
        Source source = {step.step % 2 ? odd : even, pins, step.step ? settle(&job, &state) : 0.0f};
        for (u32 at = first.at; at < end_of_tile(&job); at += GROUP_SIZE) (step.step % 2 ? even : odd)[at] = value(&job, source, at);
    }

    if (THREAD_ID < 3 * 2) own[THREAD_ID] = 0;
    BARRIER();
    for (u32 number = job.first_step; number < job.end_step; number++) {
        Source source = {number % 2 ? odd : even, pins, number ? settle(&job, &state) : 0.0f};
        step.next = number % 2 ? even : odd, step.mu = state.mu, step.step = number;
        step.weights[0] = fma(1.0f - step.weights[0], 0.1f, step.weights[0]);
        step.weights[1] = fma(1.0f - step.weights[1], 0.01f, step.weights[1]);
        u32 sums[2] = {0, 0}, slot = number % 3;
        step_tile(&job, &step, source, field, first, sums);
        add_together(own + 2 * slot, sums[0]);
        if (IS_ADAM) add_together(own + 2 * slot + 1, sums[1]);
        if (THREAD_ID < 2) own[2 * ((slot + 1) % 3) + THREAD_ID] = 0;
        FULL_BARRIER();
        state.cells = own[2 * slot], state.gains = own[2 * slot + 1];
    }

    if (THREAD_ID == 0 && job.first_step < job.end_step) {
        GLOBAL State *next = states + (job.slot + 1) % 3, *after = states + (job.slot + 2) % 3;
        atomic_add_u64(&next->cells, state.cells);
        if (IS_ADAM) atomic_add_u64(&next->gains, state.gains);
        if (GROUP_ID % job.tiles == 0) next->mu = state.mu, after->cells = 0, after->gains = 0;
    }
}
