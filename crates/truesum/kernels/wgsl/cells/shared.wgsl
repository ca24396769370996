// A thread's cells in workgroup memory, where any index costs the same and neighbours can read them.

var<workgroup> cells: array<u32, CELLS * THREADS>;

fn cell(index: u32) -> u32 { return cells[index * THREADS + thread]; }
fn set_cell(index: u32, word: u32) { cells[index * THREADS + thread] = word; }
fn neighbour_cell(neighbour: u32, index: u32) -> u32 { return cells[index * THREADS + neighbour]; }

fn clear_cells() {
    for (var index = 0u; index < CELLS; index++) { set_cell(index, 0); }
}
