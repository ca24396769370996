// Makes one level of each series' tree of totals, from the level below.

KERNEL join_level(PARAMETERS(Job)) {
    const Job* job = &given;
    u64 len = job->level_len / BRANCHES;
    EACH_THREAD_TASK(task) {
        u64 series = divide(task, len), node = task - series * len;
        GLOBAL State* below = NODES(series) + job->level;
        State state = below[node * BRANCHES];
        UNROLL_BY_FOUR for (u32 branch = 1; branch < BRANCHES; branch++) state = join(state, below[node * BRANCHES + branch]);
        below[job->level_len + node] = tidied(state);
    }
}
