// The twin of energy.cl. A device may round a term differently, but the sums are exact.

@group(0) @binding(3) var<storage, read> boards: array<f32>;
@group(0) @binding(4) var<storage, read_write> totals: array<atomic<u32>>;

const SUM = 0u;
const SYMMETRY_SUM = 1u;
const BINARIZE_SUM = 2u;
const COUPLING_SUM = 3u;
const FIELD_SUM = 4u;
const CENTER_SUM = 5u;

fn value(at: u32) -> f32 { return boards[origin + at]; }
fn squared(weight: f32, a: f32, b: f32) -> f32 { return weight * ((a - b) * (a - b)); }

@compute @workgroup_size(THREADS)
fn energy(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = enter(block.x, thread);
    clear_sums(thread);
    workgroupBarrier();
    for (var at = tile.x; at < tile.y; at += THREADS) {
        let x = value(at);
        add_term(thread, SUM, x);
        for (var mirror = LEFT_RIGHT; mirror <= QUARTER_BACK; mirror++) {
            if !has(mirror) { continue; }
            let other = image(at, mirror);
            if other > at { add_term(thread, SYMMETRY_SUM, squared(job.symmetry, x, value(other))); }
        }
        if job.binarize != 0.0 { add_term(thread, BINARIZE_SUM, job.binarize * (x * (1.0 - x))); }
        if has(COUPLING) {
            add_term(thread, COUPLING_SUM, squared(job.coupling, x, value(neighbours(at).y)));
            add_term(thread, COUPLING_SUM, squared(job.coupling, x, value(neighbours(at).w)));
        }
        if has(FIELD) { add_term(thread, FIELD_SUM, field[at] * x); }
        if at == job.center { add_term(thread, CENTER_SUM, squared(job.center_weight, x, job.center_target)); }
    }
    workgroupBarrier();
    flush_sums(thread, block.x / job.tiles * SUMS * SUM_WORDS);
}
