// What the kernels of series are told. The host's side is src/series/job.rs.

typedef struct {
    // Its `kept` loop goes from one series to the next, and its `reduced` loop along one. It has `outputs` series, of `elements` each.
    ExactJob exact;
    // The blocks take turns over so many tasks.
    u64 tasks, blocks;
    // A thread takes a segment of a series, which has this many of them.
    u64 segment, segments;
    // A scan reaches behind to the start.
    u64 behind, ahead, min_count;
    // Where in scratch memory the totals of whole spans are. A series has so many of them, in so many nodes with the levels above.
    u64 totals, span, spans, nodes;
    // The first node of the level that is joined, and how many it has.
    u64 level, level_len;
    // Where a word is set if any entry is undecided.
    u64 has_undecided;
    // For quantiles: where the fractions are, how many there are, and the bytes from one's results to the next's.
    u64 fractions, fraction_count, fraction_step, method;
    double whole, ddof;
} Job;

typedef char series_job_matches_the_host[sizeof(Job) == SERIES_JOB_BYTES ? 1 : -1];

#define EACH_THREAD_TASK(task) for (u64 task = (u64)BLOCK_ID * BLOCK_SIZE + THREAD_ID; task < job->tasks; task += job->blocks * BLOCK_SIZE)

// A task's segment. Neighbouring tasks are neighbours in memory where they can be.
typedef struct {
    Offsets at;
    u64 series, index, first, len;
} Segment;

INLINE Segment segment_at(const Job* job, const GLOBAL u8* scratch, u64 task, bool is_along) {
    u64 inner = is_along ? job->segments : job->exact.outputs, outer = divide(task, inner);
    u64 series = is_along ? outer : task - outer * inner, index = is_along ? task - outer * inner : outer, first = index * job->segment;
    Segment segment = {locate(job->exact.header.start, job->exact.kept, scratch, series), series, index, first, lesser(job->segment, job->exact.elements - first)};
    return segment;
}

#define ELEMENT_AT(at, position) (values + (at).values + (i64)(position) * job->exact.reduced.inner.step.values)
#define ENTRY_AT(at, position) (out + (at).out + (i64)(position) * job->exact.reduced.inner.step.out)
