// Each thread sorts the keys of a series of at most SHORT_SERIES, in its registers, by Batcher's bitonic network.

INLINE Key key_at(const Key* keys, u32 index) {
    Key key = 0;
    UNROLL for (u32 at = 0; at < SHORT_SERIES; at++) key = at == index ? keys[at] : key;
    return key;
}

KERNEL select_short(PARAMETERS(Job)) {
    const Job* job = &given;
    Loop along = job->exact.reduced;
    EACH_THREAD_TASK(series) {
        Offsets at = locate(job->exact.header.start, job->exact.kept, scratch, series);
        Key keys[SHORT_SERIES];
        u32 count = 0, len = (u32)job->exact.elements;
        // NaNs and the spare places take the greatest key, which sorts them last.
        UNROLL for (u32 position = 0; position < SHORT_SERIES; position++) {
            i64 offset = IS_STRAIGHT ? at.values + position * along.inner.step.values : locate(at, along, scratch, min(position, len - 1)).values;
            keys[position] = position < len ? (Key)load_bits(values + offset, INPUT_SIZE) : 0;
        }
        UNROLL for (u32 position = 0; position < SHORT_SERIES; position++) {
            bool is_present = position < len && !is_nan(keys[position], INPUT_KIND, INPUT_SIZE);
            keys[position] = is_present ? ordered(keys[position]) : KEY_MASK, count += is_present;
        }
        UNROLL for (u32 stage = 1; 1 << stage <= SHORT_SERIES; stage++) {
            UNROLL for (u32 level = stage; level > 0; level--) {
                UNROLL for (u32 low = 0; low < SHORT_SERIES; low++) {
                    u32 high = low ^ (level == stage ? (1 << level) - 1 : 1 << (level - 1));
                    if (high < low) continue;
                    Key a = keys[low], b = keys[high];
                    keys[low] = a < b ? a : b, keys[high] = a < b ? b : a;
                }
            }
        }
        ROLLED for (u64 fraction = 0; fraction < job->fraction_count; fraction++) {
            GLOBAL u8* to = out + at.out + fraction * job->fraction_step;
            if (count == 0 || (!SKIP_NAN && count < len)) {
                store_nan(to);
            } else {
                Rank rank = rank_of(job, scratch, fraction, count);
                store_quantile(job, to, rank, key_at(keys, (u32)rank.below), key_at(keys, (u32)rank.below + is_between(rank)));
            }
        }
    }
}
