// A thread's own cells, for passes that join no lanes. Workgroup memory would limit how many workgroups run.

var<private> cells: array<u32, CELLS>;

fn cell(index: u32) -> u32 { return cells[index]; }
fn set_cell(index: u32, word: u32) { cells[index] = word; }
fn neighbour_cell(neighbour: u32, index: u32) -> u32 { return 0; }

// WGSL starts them at zero.
fn clear_cells() {}
