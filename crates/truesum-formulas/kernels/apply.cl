// Applies one formula. A few threads, the *lanes*, share each piece of a row, and each takes a few of its items. If the formula has
// folds, a piece is a whole row, with one pass for each fold and one for the outputs. Items of a short row stay in registers, where
// the compiler also keeps what one pass worked out for the next.

#define OPERANDS (INPUTS + OUTPUTS)

typedef struct {
    i64 first, step, outer_steps[OUTER_RANK];
} Operand;

typedef struct {
    u64 len, pieces, pieces_in_row, first_block, lane_bits, key, outer_lens[OUTER_RANK];
    Operand operands[OPERANDS];
} Job;

// The greatest term so far, or the sums of the terms' two parts.
typedef struct {
    double coarse, fine;
} Total;

INLINE int kind_at(int slot) { return (int)((i64)KINDS >> 3 * slot & 7); }
INLINE int size_at(int slot) { return 1 << ((i64)SIZES >> 2 * slot & 3); }
INLINE bool is_sum(int fold) { return SUMS >> fold & 1; }

INLINE Total total_of(int fold, double term, bool is_item) {
    Total sums = {is_item ? coarse_part(term) : 0.0, is_item ? fine_part(term) : 0.0}, greatest = {is_item ? term : -INFINITE, 0.0};
    return is_sum(fold) ? sums : greatest;
}

INLINE Total joined(int fold, Total a, Total b) {
    Total sums = {a.coarse + b.coarse, a.fine + b.fine}, greatest = {b.coarse > a.coarse ? b.coarse : a.coarse, 0.0};
    return is_sum(fold) ? sums : greatest;
}

// Every thread of the block must call it.
INLINE double across_lanes(int fold, Total total, u32 lanes, LOCAL Total* shared) {
    u32 together = min(lanes, (u32)WARP_SIZE), first = THREAD_ID & ~(lanes - 1);
#if WARP_SIZE > 1
    // Only the first of each row's lanes in the warp ends with their total.
    UNROLL for (u32 distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
        Total other = {f64_from_bits(shuffle_down(f64_to_bits(total.coarse), distance)), 0.0};
        if (is_sum(fold)) other.fine = f64_from_bits(shuffle_down(f64_to_bits(total.fine), distance));
        if (distance < together) total = joined(fold, total, other);
    }
#endif
    if ((THREAD_ID & (together - 1)) == 0) shared[THREAD_ID] = total;
    BARRIER();
    total = shared[first];
    ROLLED for (u32 lane = WARP_SIZE; lane < lanes; lane += WARP_SIZE) total = joined(fold, total, shared[first + lane]);
    return total.coarse + total.fine;
}

INLINE double load(int slot, const GLOBAL u8* memory, i64 at, u64 key, bool is_item) {
    if (kind_at(slot) == KIND_NUMBER) return f64_from_bits((u64)at);
    if (kind_at(slot) == KIND_DRAWS) return draw_at(key, (u64)at);
    return to_nearest_f64(is_item ? load_bits(memory + at, size_at(slot)) : 0, kind_at(slot), size_at(slot));
}

INLINE void store(int slot, GLOBAL u8* to, double value) {
    store_bits(to, kind_at(slot) == KIND_BOOL ? value != 0.0 : nearest_bits(value, kind_at(slot), size_at(slot)), size_at(slot));
}

#define FIRST_1 x[0]
#define FIRST_2 FIRST_1, x[1]
#define FIRST_3 FIRST_2, x[2]
#define FIRST_4 FIRST_3, x[3]
#define FIRST_5 FIRST_4, x[4]
#define FIRST_6 FIRST_5, x[5]
#define FIRST_7 FIRST_6, x[6]
#define FIRST_8 FIRST_7, x[7]
#define FIRST_12 FIRST_8, x[8], x[9], x[10], x[11]
// Every constant is defined in parentheses, which make it this macro's argument.
#define FIRST(count) FIRST_##count
#define EXPANDED(macro, arguments) macro arguments

INLINE void evaluate(Row row, const double* x) {
    row->folds = row->written = 0;
#if IS_FUSED
    CHOSEN(row, EXPANDED(FIRST, INPUTS));
#else
    output(row, CHOSEN(EXPANDED(FIRST, INPUTS)));
#endif
}

#define FOUR_BUFFERS(name) GLOBAL u8 *name##0, GLOBAL u8 *name##1, GLOBAL u8 *name##2, GLOBAL u8 *name##3
#define FOUR(name) name##0, name##1, name##2, name##3

KERNEL apply(Job job, FOUR_BUFFERS(a), FOUR_BUFFERS(b), FOUR_BUFFERS(c), FOUR_BUFFERS(d)) {
    // The folds take turns, so that one barrier each is enough.
    SHARED Total shared[2][FOLDS ? BLOCK_SIZE : 1];
    GLOBAL u8* memory[16] = {FOUR(a), FOUR(b), FOUR(c), FOUR(d)};
    u32 lanes = 1u << job.lane_bits, lane = THREAD_ID & (lanes - 1);
    u64 piece = ((job.first_block + BLOCK_ID) * BLOCK_SIZE + THREAD_ID) >> job.lane_bits;
    u64 outer = FOLDS ? piece : job.pieces == job.pieces_in_row ? 0 : divide(piece, job.pieces_in_row);
    u64 start = (FOLDS ? 0 : (piece - outer * job.pieces_in_row) * ITEMS << job.lane_bits) + lane;
    u64 end = piece < job.pieces ? job.len : 0, batches = IS_LONG ? (job.len - 1) / (BLOCK_SIZE * ITEMS) + 1 : 1;

    i64 at[OPERANDS];
    UNROLL for (int slot = 0; slot < OPERANDS; slot++) at[slot] = job.operands[slot].first;
    UNROLL for (int axis = 0; axis < OUTER_RANK; axis++) {
        if (outer == 0) continue;
        u64 further = outer < job.outer_lens[axis] ? 0 : divide(outer, job.outer_lens[axis]);
        UNROLL for (int slot = 0; slot < OPERANDS; slot++) {
            if (kind_at(slot) != KIND_NUMBER) at[slot] += (i64)(outer - further * job.outer_lens[axis]) * job.operands[slot].outer_steps[axis];
        }
        outer = further;
    }
    ALLOW_NEXT_KERNEL();
    AWAIT_EARLIER_KERNEL();

    RowState row = {(double)job.len};
    double items[ITEMS][INPUTS];
    UNROLL for (int pass = 0; pass <= FOLDS; pass++) {
        Total total = total_of(pass, 0.0, false);
        ROLLED for (u64 batch = 0; batch < batches; batch++) {
            u64 first = start + batch * (BLOCK_SIZE * ITEMS);
            UNROLL for (u32 item = 0; item < ITEMS; item++) {
                u64 index = first + item * lanes;
                UNROLL for (int slot = 0; slot < INPUTS; slot++) {
                    i64 place = at[slot] + (kind_at(slot) == KIND_NUMBER ? 0 : (i64)index * job.operands[slot].step);
                    if (IS_LONG || pass == 0) items[item][slot] = load(slot, memory[slot], place, job.key, index < end);
                }
            }
            UNROLL for (u32 item = 0; item < ITEMS; item++) {
                u64 index = first + item * lanes;
                evaluate(&row, items[item]);
                if (pass < FOLDS) total = joined(pass, total, total_of(pass, row.terms[pass], index < end));
                UNROLL for (int slot = INPUTS; slot < OPERANDS; slot++) {
                    // An output with one element for the whole row is written once.
                    i64 step = job.operands[slot].step;
                    if (pass == FOLDS && kind_at(slot) != KIND_NUMBER && index < end && (step != 0 || index == 0)) {
                        store(slot, memory[slot] + (at[slot] + (i64)index * step), row.outputs[slot - INPUTS]);
                    }
                }
            }
        }
        if (pass < FOLDS) row.totals[pass] = across_lanes(pass, total, lanes, shared[pass % 2]);
    }
}
