// A lane's next four f32, at any stride. Those past the end, where `may_end` allows for any, are zero.

@group(0) @binding(4) var<storage, read> values: array<u32>;

fn load_one(start: Offsets, position: u32, may_end: bool) -> u32 {
    if !may_end { return values[u32(offsets_of(start, position).x) / 4]; }
    return select(0u, values[u32(offsets_of(start, min(position, job.positions - 1)).x) / 4], position < job.positions);
}

fn load_quad(start: Offsets, position: u32, may_end: bool) -> Quad {
    let at = position + Quad(0, 1, 2, 3) * job.lanes;
    return Quad(load_one(start, at.x, may_end), load_one(start, at.y, may_end), load_one(start, at.z, may_end),
            load_one(start, at.w, may_end));
}
