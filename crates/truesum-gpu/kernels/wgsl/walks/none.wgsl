// A pass that only merges partials.

fn walk(start: Offsets, lane: u32) {}
