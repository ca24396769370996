// Each thread sorts the keys of a short series by insertion.

KERNEL select_short(PARAMETERS(Job)) {
    const Job* job = &given;
    EACH_THREAD_TASK(series) {
        Offsets at = locate(job->exact.header.start, job->exact.kept, scratch, series);
        Key keys[SHORT_SERIES];
        u32 count = 0;
        ROLLED for (u32 position = 0; position < job->exact.elements; position++) {
            Key bits = (Key)load_bits(values + locate(at, job->exact.reduced, scratch, position).values, INPUT_SIZE), key = ordered(bits);
            if (is_nan(bits, INPUT_KIND, INPUT_SIZE)) continue;
            u32 place = count++;
            for (; place > 0 && keys[place - 1] > key; place--) keys[place] = keys[place - 1];
            keys[place] = key;
        }
        ROLLED for (u64 fraction = 0; fraction < job->fraction_count; fraction++) {
            GLOBAL u8* to = out + at.out + fraction * job->fraction_step;
            if (count == 0 || (!SKIP_NAN && count < job->exact.elements)) {
                store_nan(to);
            } else {
                Rank rank = rank_of(job, scratch, fraction, count);
                store_quantile(job, to, rank, keys[rank.below], keys[rank.below + is_between(rank)]);
            }
        }
    }
}
