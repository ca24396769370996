// The twin of board.h. Each kernel defines `value`, the cell at an index of its block's board.

struct Job {
    wide_count: vec4<u32>,
    rows: u32,
    columns: u32,
    cells: u32,
    tiles: u32,
    center: u32,
    rows_on: u32,
    columns_on: u32,
    terms: u32,
    symmetry: f32,
    binarize: f32,
    coupling: f32,
    center_weight: f32,
    center_target: f32,
    count_weight: f32,
    // The target is the sum of these.
    target_high: f32,
    target_low: f32,

    seed: vec2<u32>,
    target_units: vec2<u32>,
    first_step: u32,
    end_step: u32,
    first_board: u32,
    slot: u32,
    size: f32,
    noise: f32,
    pull: f32,
    free: f32,
    epsilon: f32,
    mean_weight: f32,
    square_weight: f32,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> field: array<f32>;
@group(0) @binding(2) var<storage, read> pins: array<f32>;

const THREADS = 256u;
const LEFT_RIGHT = 0u;
const TOP_BOTTOM = 1u;
const TRANSPOSE = 2u;
const HALF_TURN = 3u;
const QUARTER_TURN = 4u;
const QUARTER_BACK = 5u;
const COUPLING = 6u;
const FIELD = 7u;
const PINS = 8u;
const ROWS_WRAP = 9u;
const COLUMNS_WRAP = 10u;

// Where the block's board starts.
var<private> origin: u32;

fn has(term: u32) -> bool { return ((select(job.terms, u32(max(KNOWN_TERMS, 0)), KNOWN_TERMS >= 0) >> term) & 1) == 1; }

// The thread's first cell and the end of its tile. It sets `origin`.
fn enter(block: u32, thread: u32) -> vec2<u32> {
    _ = &pins;
    origin = block / job.tiles * job.cells;
    return vec2(block % job.tiles * TILE + thread, min(job.cells, (block % job.tiles + 1) * TILE));
}

fn image(at: u32, mirror: u32) -> u32 {
    let row = at / job.columns;
    let column = at % job.columns;
    if mirror == LEFT_RIGHT { return at + job.columns - 1 - 2 * column; }
    if mirror == HALF_TURN { return job.cells - 1 - at; }
    if mirror == QUARTER_TURN { return column * job.columns + job.rows - 1 - row; }
    if mirror == QUARTER_BACK { return (job.columns - 1 - column) * job.columns + row; }
    return select(column * job.columns + row, (job.rows - 1 - row) * job.columns + column, mirror == TOP_BOTTOM);
}

// Left, right, above and below.
fn neighbours(at: u32) -> vec4<u32> {
    let column = at % job.columns;
    let is_inside = vec4((column > 0), (column + 1 < job.columns), (at >= job.columns), (at + job.columns < job.cells));
    let wraps = vec4(vec2(has(COLUMNS_WRAP)), vec2(has(ROWS_WRAP)));
    let wrapped = vec4(at + job.columns - 1, at - column, at + job.cells - job.columns, column);
    return select(select(vec4(at), wrapped, wraps), vec4(at - 1, at + 1, at - job.columns, at + job.columns), is_inside);
}

fn local_gradient(at: u32, x: f32) -> f32 {
    var gradient = fma(x, -2.0 * job.binarize, job.binarize);
    if has(FIELD) { gradient += field[at]; }
    for (var mirror = LEFT_RIGHT; mirror <= QUARTER_BACK; mirror++) {
        if has(mirror) { gradient = fma(x - value(image(at, mirror)), 2.0 * job.symmetry, gradient); }
    }
    if has(COUPLING) {
        let around = neighbours(at);
        let differences = x - vec4(value(around.x), value(around.y), value(around.z), value(around.w));
        gradient = fma(dot(differences, vec4(1.0)), 2.0 * job.coupling, gradient);
    }
    return select(gradient, fma(x - job.center_target, 2.0 * job.center_weight, gradient), at == job.center);
}
