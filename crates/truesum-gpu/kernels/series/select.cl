// A block finds one quantile of ABREAST series, a digit of the key at a time: it counts the keys that have the digits found so far, by their
// next digit. Once each series has only one such key, the next pass picks it up and is the last.
//
// Long series are split among blocks. Each launch then counts one digit, `pass`, into scratch memory, after going through the counts that
// earlier launches left there. One more launch finishes.

#define SHARERS (BLOCK_SIZE / ABREAST)
#define DIGIT_BITS (ABREAST == 1 ? 11 : 8)
#define KEY_DIGITS ((KEY_BITS + DIGIT_BITS - 1) / DIGIT_BITS)
// Each thread adds up this many counts.
#define OWN_BINS (BINS / BLOCK_SIZE)
// Loads that are under way at once.
#define BURST (INPUT_SIZE == 8 ? 8 : 16)
// Their subtotals are added up in teams of this many, so that no search through them is long.
#define TEAM (ABREAST == 1 ? 16 : 8)

#define COUNT_OF(bin) counts[(bin) * ABREAST + column]
#define THREAD_OF(sharer) (ALONG ? column * SHARERS + (sharer) : (sharer) * ABREAST + column)

// The bin of the key with this index, which becomes its index within the bin; or BINS if there are not so many.
INLINE u32 bin_at(const LOCAL u32* counts, const LOCAL u32* subtotals, const LOCAL u32* team_totals, u32 column, u32* index) {
    u32 sharer = 0;
    for (; sharer < SHARERS && *index >= team_totals[THREAD_OF(sharer)]; sharer += TEAM) *index -= team_totals[THREAD_OF(sharer)];
    if (sharer == SHARERS) return BINS;
    for (; *index >= subtotals[THREAD_OF(sharer)]; sharer++) *index -= subtotals[THREAD_OF(sharer)];
    u32 bin = sharer * OWN_BINS;
    for (; *index >= COUNT_OF(bin); bin++) *index -= COUNT_OF(bin);
    return bin;
}

// Counts an element that has the digits so far. `span` covers the rest of a key. If it is known to be the only one, it is kept instead.
INLINE void tally(LOCAL u32* counts, u32 column, Key bits, Key prefix, Key span, u32 shift, bool is_lone, LOCAL Key* lone_keys) {
    Key rest = ordered(bits) ^ prefix;
    if (rest > span || is_nan(bits, INPUT_KIND, INPUT_SIZE)) return;
    if (is_lone) lone_keys[column] = ordered(bits);
    else atomic_add_u32(&COUNT_OF((u32)(rest >> shift)), 1);
}

// A NaN's key is beyond those of all numbers, so it is the least above another only where none is asked for.
INLINE Key least_above(Key bits, Key limit, Key least) { return ordered(bits) > limit ? min(ordered(bits), least) : least; }

RESIDENT_KERNEL(4) select_by_digits(PARAMETERS(Job)) {
    const Job* job = &given;
    SHARED u32 counts[BINS], subtotals[BLOCK_SIZE], team_totals[BLOCK_SIZE];
    // Each series' digits so far; and each thread's least key above all that have those.
    SHARED Key prefixes[ABREAST], successors[BLOCK_SIZE], lone_keys[ABREAST];
    // How many keys have each series' digits so far.
    SHARED u32 candidates[ABREAST];
    u32 column = ALONG ? THREAD_ID / SHARERS : THREAD_ID % ABREAST, sharer = ALONG ? THREAD_ID % SHARERS : THREAD_ID / ABREAST;
    bool is_split = job->totals != NOWHERE;
    u32 known = is_split ? (u32)job->exact.pass : 0, digits = is_split ? min(known + 1, (u32)KEY_DIGITS) : KEY_DIGITS;
    for (u64 task = BLOCK_ID; task < job->tasks; task += job->blocks) {
        u64 search = divide(task, job->segments), first = (task - search * job->segments) * job->segment;
        u64 strip = divide(search, job->fraction_count), fraction = search - strip * job->fraction_count, series = strip * ABREAST + column;
        u64 end = series < job->exact.outputs ? lesser(first + job->segment, job->exact.elements) : first;
        Offsets at = locate(job->exact.header.start, job->exact.kept, scratch, lesser(series, job->exact.outputs - 1));
        GLOBAL u32* kept_counts = (GLOBAL u32*)(scratch + (is_split ? job->totals + search * SEARCH_BYTES : 0));
        GLOBAL u64* kept_successor = (GLOBAL u64*)(kept_counts + KEY_DIGITS * BINS) + column;
        Rank rank = middle_of(1);
        u32 index = 0, count = 0;
        if (sharer == 0) prefixes[column] = 0, candidates[column] = series < job->exact.outputs ? ~0u : 0;

        ROLLED for (u32 digit = 0; digit < digits; digit++) {
            u32 rest = KEY_BITS - digit * DIGIT_BITS, shift = rest - min(rest, (u32)DIGIT_BITS);
            for (u32 bin = THREAD_ID; bin < BINS; bin += BLOCK_SIZE) counts[bin] = digit < known ? kept_counts[digit * BINS + bin] : 0;
            BARRIER();
            Key prefix = prefixes[column], span = KEY_MASK >> (KEY_BITS - rest), successor = KEY_MASK;
            bool are_lone = !is_split;
            UNROLL for (u32 other = 0; other < ABREAST; other++) are_lone &= candidates[other] <= 1;
            if (are_lone) shift = 0, digit = digits - 1;
            u64 position = digit < known ? end : first + sharer;
            if (IS_STRAIGHT) {
                i64 step = job->exact.reduced.inner.step.values;
                const GLOBAL u8* from = values + at.values + (i64)position * step;
                ROLLED for (; position + (BURST - 1) * SHARERS < end; position += BURST * SHARERS) {
                    Key loaded[BURST];
                    UNROLL for (u32 n = 0; n < BURST; n++, from += SHARERS * step) {
                        HIDE_ADDRESS(from);
                        loaded[n] = (Key)load_bits(from, INPUT_SIZE);
                    }
                    if (shift == 0) {
                        UNROLL for (u32 n = 0; n < BURST; n++) successor = least_above(loaded[n], prefix | span, successor);
                    }
                    UNROLL for (u32 n = 0; n < BURST; n++) tally(counts, column, loaded[n], prefix, span, shift, are_lone, lone_keys);
                }
            }
            ROLLED for (; position < end; position += 4 * SHARERS) {
                Key loaded[4];
                UNROLL for (u32 n = 0; n < 4; n++) {
                    loaded[n] = (Key)load_bits(values + locate(at, job->exact.reduced, scratch, lesser(position + n * SHARERS, end - 1)).values, INPUT_SIZE);
                }
                UNROLL for (u32 n = 0; n < 4; n++) {
                    successor = least_above(loaded[n], prefix | span, successor);
                    if (position + n * SHARERS < end) tally(counts, column, loaded[n], prefix, span, shift, are_lone, lone_keys);
                }
            }
            successors[THREAD_ID] = successor;
            BARRIER();
            u32 subtotal = 0;
            UNROLL for (u32 bin = 0; bin < OWN_BINS; bin++) subtotal += COUNT_OF(sharer * OWN_BINS + bin);
            subtotals[THREAD_ID] = subtotal;
            bool is_partial = is_split && digit == known;
            for (u32 bin = THREAD_ID; bin < BINS && is_partial; bin += BLOCK_SIZE) {
                if (counts[bin] != 0) atomic_add_u32(kept_counts + digit * BINS + bin, counts[bin]);
            }
            BARRIER();
            if (sharer % TEAM == 0) {
                UNROLL for (u32 other = 1; other < TEAM; other++) {
                    subtotal += subtotals[THREAD_OF(sharer + other)], successor = min(successor, successors[THREAD_OF(sharer + other)]);
                }
                team_totals[THREAD_ID] = subtotal, successors[THREAD_ID] = successor;
            }
            BARRIER();

            if (sharer == 0 && series < job->exact.outputs) {
                if (digit == 0 && !is_partial) {
                    UNROLL for (u32 other = 0; other < SHARERS; other += TEAM) count += team_totals[THREAD_OF(other)];
                    if (!SKIP_NAN && count < job->exact.elements) count = 0;
                    if (count > 0) rank = rank_of(job, scratch, fraction, count), index = (u32)rank.below;
                }
                u32 next = index + 1;
                if (count > 0 && are_lone) {
                    prefixes[column] = lone_keys[column];
                } else if (count > 0 && !is_partial) {
                    u32 bin = bin_at(counts, subtotals, team_totals, column, &index);
                    prefixes[column] = prefix | (Key)bin << shift, candidates[column] = COUNT_OF(bin);
                }
                if (shift == 0) {
                    u32 bin = is_partial || !is_between(rank) ? 0 : bin_at(counts, subtotals, team_totals, column, &next);
                    if (is_split && !is_partial) successor = KEY_MASK ^ (Key)*kept_successor;
                    for (u32 other = 0; other < SHARERS && (is_partial || bin == BINS); other += TEAM) successor = min(successor, successors[THREAD_OF(other)]);
                    GLOBAL u8* to = out + at.out + fraction * job->fraction_step;
                    if (is_partial) raise_to(kept_successor, KEY_MASK ^ successor);
                    else if (count == 0) store_nan(to);
                    else store_quantile(job, to, rank, prefixes[column], bin == BINS ? successor : prefix | bin);
                }
            }
            BARRIER();
        }
    }
}
