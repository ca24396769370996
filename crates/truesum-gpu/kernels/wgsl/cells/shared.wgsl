// A thread's cells in workgroup memory, where any index costs the same and neighbours can read them.

var<workgroup> cells: array<u32, CELLS * SEATS>;

fn cell(index: u32) -> u32 { return cells[index * SEATS + thread]; }
fn set_cell(index: u32, word: u32) { cells[index * SEATS + thread] = word; }
fn neighbour_cell(neighbour: u32, index: u32) -> u32 { return cells[index * SEATS + neighbour]; }

fn clear_cells() {
    for (var index = 0u; index < CELLS; index++) { set_cell(index, 0); }
}
