// The elements that one thread adds to one output at a time.
//
// A family's header defines `State`, `empty_state`, `merge`, `tile_state` and `finish`. Each is the
// twin of the family with the same name in truesum-cpu/src/families/, where the bounds are derived, and of its
// part of truesum-cpu/src/finish.rs. One that defines ADDS_IN_PLACE has `add_tile` in place of `tile_state`.

#define ALL_KEPT (~0u >> (32 - TILE))

typedef struct {
    Bits x[TILE], y[TILE];
    // Bit e is set if element e takes part.
    u32 kept;
    // The logical index of element 0, and the steps to the next within a load and to the next load.
    i64 index, element_step, load_step;
} Tile;

#define EACH_ELEMENT(e) UNROLL for (int e = 0; e < TILE; e++)
#define IS_KEPT(tile, e) ((tile)->kept >> (e) & 1)

// A tile's sum of f64 terms, which may have overflowed on the way. If an element is not finite, it is the IEEE sum of the terms
// that have one.
INLINE Ball guarded_sum(Ball sum, const Tile* tile) {
    if (is_moderate(sum)) return sum;
    double special = 0.0;
    EACH_ELEMENT(e) {
        double x = to_nearest_f64(tile->x[e], INPUT), y = IS_PAIRED ? to_nearest_f64(tile->y[e], SECOND) : HAS_QUADRATIC ? x : 1.0;
        if (IS_KEPT(tile, e) && !(is_finite(x) && is_finite(y))) special += MAGNITUDES ? fabs(x) : x * y;
    }
    return special == 0.0 ? undecidable() : exactly(special);
}
