// A block's superaccumulator in local memory, for outputs with many elements. It has a word for every fourth slot, so it
// needs no survey. Each thread of a warp adds to a column of its own, and a column is for one output.

#define COLUMNS 32
#define WORD_ROWS (SLOTS / DIGIT)
// Words start halfway, so that a carry or a borrow seldom goes further than the next one.
#define BIAS 0x80000000u

// The first two rows are the count.
typedef struct {
    u32 words[WORD_ROWS * COLUMNS];
    u32 specials[COLUMNS], is_complete[COLUMNS];
} Columns;

// Where several blocks share an output, each adds its column to this. The estimate has cleared it.
typedef struct {
    u64 words[WORD_ROWS], positions;
    u32 specials, padding;
} Tally;

typedef char tally_matches_the_host[sizeof(Tally) == TALLY_BYTES ? 1 : -1];

#define EACH_CELL(row, column) for (u32 row = THREAD_ID / COLUMNS, column = THREAD_ID % COLUMNS; row < WORD_ROWS; row += BLOCK_SIZE / COLUMNS)

INLINE void clear_columns(LOCAL Columns* columns) {
    EACH_CELL(row, column) columns->words[row * COLUMNS + column] = BIAS;
    if (THREAD_ID < COLUMNS) columns->specials[THREAD_ID] = 0;
}

INLINE i64 word_at(LOCAL const Columns* columns, u32 row, u32 column) { return (i32)(columns->words[row * COLUMNS + column] ^ BIAS); }

// Adds to one word, and returns what is owed to the next.
INLINE i64 add_to_word(LOCAL u32* word, i64 amount) { return (amount + atomic_add_u32(word, (u32)amount)) >> 32; }

// No sum comes near the top row, so this ends.
INLINE void add_carrying(LOCAL u32* word, i64 amount) {
    ROLLED for (; amount != 0; word += COLUMNS) amount = add_to_word(word, amount);
}

INLINE void add_term(LOCAL Columns* columns, u32 column, int sum, Term term) {
    u32 slot = slot_of(sum, term);
    if (term.is_special) {
        atomic_or_u32(columns->specials + column, 1u << slot);
        return;
    }
    LOCAL u32* word = columns->words + slot / DIGIT * COLUMNS + column;
    i64 owed = 0;
    UNROLL for (u32 digit = 0; digit < (sum == LINEAR ? 2 : 4); digit++) {
        if (digit >= term.digits) break;
        i64 amount = (i64)digit_of(term, digit) << 8 * (slot % DIGIT);
        owed = add_to_word(word, term.is_negative ? owed - amount : owed + amount), word += COLUMNS;
    }
    add_carrying(word, owed);
}

// Adds each column to the first of those that share its output.
INLINE void join_columns(LOCAL Columns* columns, u32 abreast) {
    EACH_CELL(row, column) {
        if (column >= abreast) add_carrying(columns->words + row * COLUMNS + column % abreast, word_at(columns, row, column));
    }
    if (THREAD_ID >= abreast && THREAD_ID < COLUMNS) atomic_or_u32(columns->specials + THREAD_ID % abreast, columns->specials[THREAD_ID]);
}

INLINE void totals_of_column(ExactJob* job, LOCAL const Columns* columns, u32 column, Totals* totals) {
    open_totals(totals);
    totals->count = word_at(columns, 0, column) + word_at(columns, 1, column) * ((i64)1 << 32);
    totals->specials = columns->specials[column];
    u32 first = (OP(HAS_LINEAR) ? LINEAR_DIGITS : QUADRATIC_DIGITS) / DIGIT, end = (OP(HAS_QUADRATIC) ? SLOTS : QUADRATIC_DIGITS) / DIGIT;
    ROLLED for (int round = SURVEYING; round <= ADDING; round++) {
        if (round == ADDING) make_room(job, totals);
        ROLLED for (u32 row = first; row < end; row++) take_word(job, totals, round, DIGIT * row, word_at(columns, row, column));
    }
}
