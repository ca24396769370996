// The benchmark's yardstick on WebGPU: the twin of plain_sum.cl.

struct Job {
    vectors: u32,
    groups: u32,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> values: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> totals: array<f32>;

const THREADS = 256u;
var<workgroup> halves: array<f32, THREADS>;

@compute @workgroup_size(THREADS)
fn plain_sum(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var sums = vec4<f32>();
    for (var first = group.x * 4 * THREADS + thread; first < job.vectors; first += job.groups * 4 * THREADS) {
        sums += (values[first] + values[first + THREADS]) + (values[first + 2 * THREADS] + values[first + 3 * THREADS]);
    }
    var total = (sums.x + sums.y) + (sums.z + sums.w);
    for (var distance = THREADS / 2; distance > 0; distance /= 2) {
        halves[thread] = total;
        workgroupBarrier();
        if thread < distance { total += halves[thread + distance]; }
        workgroupBarrier();
    }
    if thread == 0 { totals[group.x] = total; }
}
