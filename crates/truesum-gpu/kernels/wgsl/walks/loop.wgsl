// Walks a lane in packs of WIDTH elements, four loads at a time. `load` and `take` are in packs.wgsl or
// singles.wgsl, and a thread meets its positions in rising order.

fn consider(x: U64, y: U64, position: u32) {
    if SKIP_NAN == 1 && (is_nan(x, INPUT) || is_nan(y, SECOND)) { return; }
    count.x++;
    add(x, y, position);
}

fn walk(start: Offsets, lane: u32) {
    let stride = job.lanes * WIDTH;
    let end = job.positions / WIDTH * WIDTH;
    var position = lane * WIDTH;
    var unsettled = 0u;
    while position < end {
        // Past the end, the last pack is loaded again and not taken.
        var packs = array(
            load(offsets_of(start, position)),
            load(offsets_of(start, min(position + stride, end - WIDTH))),
            load(offsets_of(start, min(position + 2 * stride, end - WIDTH))),
            load(offsets_of(start, min(position + 3 * stride, end - WIDTH))),
        );
        for (var turn = 0; turn < 4; turn++) {
            take(packs[0], position);
            packs = array(packs[1], packs[2], packs[3], packs[3]);
            position += stride;
            if position >= end { break; }
        }
        unsettled += 4 * WIDTH;
        if unsettled > MOST_UNSETTLED - 5 * WIDTH {
            settle();
            unsettled = 0;
        }
    }
    if position == end && end < job.positions { take_part(load(offsets_of(start, end)), end); }
    end_walk();
}
