// Tells `settle` of an output that is undecided. The job has the places of the marks and the tallies.

INLINE void mark_undecided(const Job* job, GLOBAL u8* scratch, u64 output) {
    if (job->marks != NOWHERE) scratch[job->marks + output / REGION] = MARK;
    if (job->tallies == NOWHERE) return;
    GLOBAL u64* tally = (GLOBAL u64*)(scratch + job->tallies + output * TALLY_BYTES);
    ROLLED for (int word = 0; word < TALLY_BYTES / 8; word++) tally[word] = 0;
}
