// The gradient of each board, given its sum. The twin of src/gradient.rs.

KERNEL gradient(BOARD_PARAMETERS, const GLOBAL float* boards, const GLOBAL double* sums, GLOBAL float* gradients) {
    u64 board = BLOCK_ID / job.tiles;
    Source source = {boards + board * job.cells, pins, 0.0f};
    float pull = (float)(2.0 * job.count_weight * (sums[board] - job.count_target));
    for (Cell cell = first_cell(&job, TILE); cell.at < end_of_tile(&job); cell = next_cell(&job, cell)) {
        gradients[board * job.cells + cell.at] = local_gradient(&job, source, field, cell, source.stored[cell.at]) + pull;
    }
}
