// Outputs of one batch each, whose sum or mean is a scaling of that batch's total. Nearly all are rounded
// straight from registers. The rest take turns at SEATS sets of cells, because a set for every thread would
// cost more than the whole pass.

@compute @workgroup_size(THREADS)
fn reduce_one_batch(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    _ = &earlier;
    let output = (job.first_workgroup + group.y * grid.x + group.x) * THREADS + local;
    let start = locate(job.start, 0, job.kept_rank, min(output, job.outputs - 1));
    let batch = load_batch(start, 0, 4, true);
    let total = total_of_batch(batch).sum;
    if output < job.outputs && !total.special {
        let exponent = LINEAR_LEAST + i32(total.place) - COUNT_DIVISORS * i32(firstLeadingBit(job.positions));
        store_result(u32(start.w), select(rounded(total.negative, total.magnitude, exponent, false), U64(),
                is_zero(total.magnitude)));
    }
    for (var turn = 0u; turn < THREADS / SEATS; turn++) {
        if output < job.outputs && total.special && local / SEATS == turn {
            thread = local % SEATS;
            count.x = job.positions;
            begin();
            add_each(batch);
            store_result(u32(start.w), finish());
        }
        workgroupBarrier();
    }
}
