// Four neighbouring f32. Those past the end, where `may_end` allows for any, are zero.

@group(0) @binding(4) var<storage, read> values: array<Quad>;

fn load_quad(start: Offsets, position: u32, may_end: bool) -> Quad {
    if may_end && position >= job.positions { return Quad(); }
    let quad = values[u32(offsets_of(start, position).x) / 16];
    return select(quad, Quad(), vec4(may_end) & (position + Quad(0, 1, 2, 3) >= Quad(job.positions)));
}
