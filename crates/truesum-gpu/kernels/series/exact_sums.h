// A thread's own superaccumulator, from which an element can be taken back out. It has only every DIGITth plane of the sums that it needs.

#define WORD_OF(slot) (LINEAR_DIGITS + ((slot) - LINEAR_DIGITS) / DIGIT)
#define EACH_WORD(word) ROLLED for (u32 word = 0; word < EXACT_BYTES / 8; word++)

typedef struct {
    i64 words[EXACT_BYTES / 8];
} Exact;

INLINE void open_exact(const ExactJob* job, Exact* exact) { EACH_WORD(word) exact->words[word] = 0; }

INLINE void take_exactly(const ExactJob* job, Exact* exact, u64 lane, int sign) {
    exact->words[COUNT] += sign;
    EACH_SUM(sum) {
        Term term = term_of_sum(job, sum, lane, lane);
        u32 slot = slot_of(sum, term);
        if (term.is_special) exact->words[slot] += sign;
        ROLLED for (u32 digit = 0; digit < term.digits && !term.is_special; digit++) {
            i64 amount = (i64)((u64)digit_of(term, digit) << 8 * (slot % DIGIT)), direction = term.is_negative ? -sign : sign;
            exact->words[WORD_OF(slot) + digit] += direction * (amount & 0xffffffff);
            exact->words[WORD_OF(slot) + digit + 1] += direction * (amount >> 32);
        }
    }
}

// It is carried, so that any number of spans can be added up.
INLINE void keep_exact(const ExactJob* job, GLOBAL Exact* to, const Exact* exact) {
    i64 carried = 0;
    EACH_WORD(word) {
        i64 total = exact->words[word] + carried;
        to->words[word] = word < LINEAR_DIGITS ? total : (i32)total;
        carried = word < LINEAR_DIGITS ? 0 : (total - (i32)total) >> 32;
    }
}

INLINE void merge_exact(const ExactJob* job, Exact* exact, const GLOBAL Exact* other, int sign) {
    EACH_WORD(word) exact->words[word] += sign * other->words[word];
}

INLINE u32 store_exact(ExactJob* job, GLOBAL u8* to, const Exact* exact) {
    Totals totals;
    open_totals(&totals);
    totals.count = exact->words[COUNT];
    ROLLED for (int round = SURVEYING; round <= ADDING; round++) {
        if (round == ADDING) make_room(job, &totals);
        EACH_WORD(word) {
            if (word >= LINEAR_DIGITS) take_word(job, &totals, round, LINEAR_DIGITS + (word - LINEAR_DIGITS) * DIGIT, exact->words[word]);
            else if (word != COUNT) totals.specials |= (u32)(exact->words[word] != 0) << word;
        }
    }
    return store_finished(job, to, &totals);
}
