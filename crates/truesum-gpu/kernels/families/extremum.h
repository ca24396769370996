// Minima and maxima of every type, as the maximum of integer keys; for argmin and argmax, with the
// first index that has it.

#define LAST_INDEX ((i64)(~(u64)0 >> 1))

#if INPUT_SIZE == 8
typedef i64 Key;
#else
typedef i32 Key;
#endif
#define GREATEST_KEY ((Key)(~(u64)0 >> (65 - 8 * sizeof(Key))))

typedef struct {
    i64 key;
#if IS_INDEX
    i64 index;
#endif
} State;

INLINE Key key_of(Bits x) {
    Key bits = INPUT_KIND == KIND_BOOL ? x != 0 : (Key)sign_extended(x, INPUT_SIZE);
    Key reverser = INPUT_KIND >= KIND_FLOAT ? bits >> (8 * sizeof(Key) - 1) & (Key)magnitude_mask(INPUT_SIZE) : 0;
    Key ordered = bits ^ reverser;
#if IS_INDEX
    ordered += reverser & 1;
#endif
    return is_nan(x, INPUT) ? GREATEST_KEY : ordered ^ (Key)KEY_FLIP;
}

#if IS_INDEX

INLINE State empty_state() {
    State empty = {~LAST_INDEX, LAST_INDEX};
    return empty;
}

INLINE State merge(State a, State b) { return b.key > a.key || (b.key == a.key && b.index < a.index) ? b : a; }

INLINE State tile_state(const Tile* tile, double origin) {
    Key best = ~GREATEST_KEY;
    int found = -1;
    EACH_ELEMENT(e) {
        Key key = key_of(tile->x[e]);
        if (IS_KEPT(tile, e) && (key > best || found < 0)) best = key, found = e;
    }
    State state = {best, tile->index + found / RUN_WIDTH * tile->load_step + found % RUN_WIDTH * tile->element_step};
    return found < 0 ? empty_state() : state;
}

INLINE Outcome finish(State state, double count, double origin, const Job* job) {
    return outcome((u64)state.index, count > 0.0);
}

#else

INLINE State empty_state() {
    State empty = {~LAST_INDEX};
    return empty;
}

INLINE State merge(State a, State b) { return b.key > a.key ? b : a; }

INLINE State tile_state(const Tile* tile, double origin) {
    Key best = ~GREATEST_KEY;
    EACH_ELEMENT(e) if (IS_KEPT(tile, e)) best = max(best, key_of(tile->x[e]));
    State state = {best};
    return state;
}

INLINE Outcome finish(State state, double count, double origin, const Job* job) {
    bool competes = job->initial_role == 2 && job->initial_key > state.key;
    i64 key = competes || count == 0.0 ? job->initial_key : state.key, bits = key ^ KEY_FLIP;
    if (INPUT_KIND >= KIND_FLOAT) {
        bool nan = key > (i64)infinity_bits(INPUT);
        bits = nan ? (i64)encoded(NOT_A_NUMBER).bits : bits ^ (bits >> 63 & (i64)magnitude_mask(INPUT_SIZE));
    }
    return outcome((u64)bits, count > 0.0 || job->initial_role != 0);
}

#endif
