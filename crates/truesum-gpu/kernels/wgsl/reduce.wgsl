// One pass of a reduction. Each thread walks its lane of one output's elements, takes in partials from
// the pass before, joins its neighbours, and then leaves a partial or the result.
//
// A family defines `begin`, `add`, `settle`, `end_walk`, `publish`, `absorb` and `finish`. Its partial
// is the cells from COUNT_CELLS on. The files of walks/ define `walk`.

const COUNT_CELLS = 2u;
// No more elements than this are added between settlings.
const MOST_UNSETTLED = 240;

var<private> thread: u32;
// The elements that were not left out. A piece has too few to carry into the high word.
var<private> count: U64;

fn publish_all() {
    set_cell(0, count.x);
    set_cell(1, count.y);
    publish();
}

fn absorb_all(peer: Peer) {
    count = plus(count, U64(peer_cell(peer, 0), peer_cell(peer, 1)));
    absorb(peer);
}

// Mesa's software driver silently cuts every loop short once a thread has taken 65,535 turns in all.
// The host stays well below that; this makes sure.
fn check_that_loops_still_turn() {
    var turns = 0u;
    loop {
        turns++;
        if turns == job.two { break; }
    }
    if turns != job.two { report(FAULT_CUT_SHORT); }
}

@compute @workgroup_size(THREADS)
fn reduce(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    thread = local;
    var output = (job.first_workgroup + group.y * grid.x + group.x) * job.working + thread;
    var lane = 0u;
    if job.lanes > 1 {
        let row = output / job.abreast;
        lane = row % job.lanes;
        output += (row / job.lanes - row) * job.abreast;
    }
    let works = thread < job.working && output < job.outputs;
    let start = locate(job.start, 0, job.kept_rank, output);

    begin();
    if works {
        walk(start, lane);
        if ABSORBS == 1 {
            for (var slot = lane; slot < job.earlier_slots; slot += job.lanes) {
                absorb_all(Peer(false, slot * job.outputs + output));
            }
        }
    }

    let seat = lane & (job.joined - 1);
    if JOINS == 1 {
        for (var distance = job.joined / 2; distance > 0; distance /= 2) {
            if seat / distance == 1 { publish_all(); }
            workgroupBarrier();
            if works && seat < distance { absorb_all(Peer(true, thread + distance * job.abreast)); }
        }
    }

    if works && seat == 0 {
        if FINISHES == 1 {
            store_result(u32(start.w), finish());
        } else {
            publish_all();
            for (var index = 0u; index < CELLS; index++) {
                atomicStore(&later[(index * job.slots + lane / job.joined) * job.outputs + output], cell(index));
            }
        }
    }
    if SOFTWARE == 1 { check_that_loops_still_turn(); }
}
