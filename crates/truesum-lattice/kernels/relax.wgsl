// The twin of relax.cl. A state is six words: two sums of two words each, mu, and padding.

@group(0) @binding(3) var<storage, read_write> even: array<f32>;
@group(0) @binding(4) var<storage, read_write> odd: array<f32>;
@group(0) @binding(5) var<storage, read_write> means: array<f32>;
@group(0) @binding(6) var<storage, read_write> squares: array<f32>;
@group(0) @binding(7) var<storage, read_write> states: array<atomic<u32>>;

const UNITS = 0x1p19f;
const NOISE_STREAM = 1u;

var<workgroup> own: array<atomic<u32>, 6>;
var<private> step: u32;
var<private> shift: f32;
var<private> mu: f32;

fn is_pinned(at: u32) -> bool { return has(PINS) && pins[at] >= 0.0; }
fn in_units(x: f32) -> u32 { return u32(round(x * UNITS)); }

fn value(at: u32) -> f32 {
    if is_pinned(at) { return pins[at]; }
    if step % 2 == 1 { return saturate(odd[origin + at] - shift); }
    return saturate(even[origin + at] - shift);
}

fn store(at: u32, z: f32) {
    if step % 2 == 1 { even[origin + at] = z; } else { odd[origin + at] = z; }
}

fn as_float(low: u32, high: u32) -> f32 {
    let is_negative = i32(high) < 0;
    let size = select(vec2(low, high), vec2(0 - low, ~high + u32(low == 0)), is_negative);
    return select(1.0, -1.0, is_negative) * (f32(size.y) * 0x1p32f + f32(size.x));
}

fn settle(sums: vec4<u32>) {
    if step == 0 { return; }
    let excess = as_float(sums.x - job.target_units.x,
            sums.y - job.target_units.y - u32(sums.x < job.target_units.x)) / UNITS;
    var gain = job.free;
    if IS_ADAM == 1 { gain = as_float(sums.z, sums.w) / UNITS / job.epsilon; }
    let change = (job.pull * excess - mu) / (1.0 + max(job.pull, 0.0) * job.size * gain);
    mu += change;
    shift = job.size * (gain / job.free) * change;
}

// Stores a cell, and returns it and its gain in units.
fn step_cell(at: u32, board: u32, weights: vec2<f32>) -> vec2<u32> {
    let x = value(at);
    let gradient = local_gradient(at, x);
    var direction = gradient + mu;
    var share = 0.0;
    if IS_ADAM == 1 {
        let mean = mix(means[origin + at], gradient, 0.1);
        let square = mix(squares[origin + at], direction * direction, 0.01);
        let gain = 1.0 / (sqrt(square / weights.y) + job.epsilon);
        means[origin + at] = mean;
        squares[origin + at] = square;
        direction = (mean / weights.x + mu) * gain;
        share = select(gain * job.epsilon, 0.0, is_pinned(at));
    }
    var z = fma(direction, -job.size, x);
    if IS_NOISY == 1 {
        let words = philox(job.seed, vec4(at, step + 1, job.first_board + board, NOISE_STREAM));
        z = fma(normals(words.x, words.y).x, job.noise, z);
    }
    store(at, z);
    return vec2(in_units(select(saturate(z), x, is_pinned(at))), in_units(share) + 1);
}

fn add_to_state(word: u32, amount: u32) {
    if atomicAdd(&states[word], amount) > ~amount { atomicAdd(&states[word + 1], 1u); }
}

@compute @workgroup_size(THREADS)
fn relax(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = enter(block.x, thread);
    let board = block.x / job.tiles;
    let slots = 6 * (3 * board + (job.slot + vec3(0u, 1u, 2u)) % 3);
    var sums: vec4<u32>;
    for (var word = 0u; word < 4; word++) { sums[word] = atomicLoad(&states[slots.x + word]); }
    mu = bitcast<f32>(atomicLoad(&states[slots.x + 4]));
    step = job.first_step;
    if step == job.end_step {
        settle(sums);
        for (var at = tile.x; at < tile.y; at += THREADS) { store(at, value(at)); }
    }

    if thread < 6 { atomicStore(&own[thread], 0u); }
    workgroupBarrier();
    var weights = vec2(job.mean_weight, job.square_weight);
    for (var number = job.first_step; number < job.end_step; number++) {
        step = number;
        settle(sums);
        weights = mix(weights, vec2(1.0), vec2(0.1, 0.01));
        var added = vec2(0u);
        for (var at = tile.x; at < tile.y; at += THREADS) { added += step_cell(at, board, weights); }
        let slot = 2 * (step % 3);
        atomicAdd(&own[slot], added.x);
        atomicAdd(&own[slot + 1], added.y);
        if thread < 2 { atomicStore(&own[(slot + 2) % 6 + thread], 0u); }
        storageBarrier();
        workgroupBarrier();
        sums = vec4(atomicLoad(&own[slot]), 0, atomicLoad(&own[slot + 1]), 0);
    }

    if thread == 0 && job.first_step < job.end_step {
        add_to_state(slots.y, sums.x);
        add_to_state(slots.y + 2, sums.z);
        if block.x % job.tiles == 0 {
            atomicStore(&states[slots.y + 4], bitcast<u32>(mu));
            for (var word = 0u; word < 4; word++) { atomicStore(&states[slots.z + word], 0u); }
        }
    }
}
