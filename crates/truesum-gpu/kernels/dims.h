// How kernels find elements. The twins of truesum-plan/src/dims.rs, and of src/loops.rs.

typedef struct {
    i64 values, second, mask, out;
} Offsets;

typedef struct {
    u64 len;
    Offsets step;
} Dim;

// Axes, the innermost first. Any past the first two are in scratch memory, from the byte `spilled` on.
typedef struct {
    Dim inner, next;
    u32 rank, spilled;
} Loop;

INLINE Offsets advance(Offsets at, Offsets step, i64 times) {
    Offsets moved = {at.values + step.values * times, at.second + step.second * times,
                     at.mask + step.mask * times, at.out + step.out * times};
    return moved;
}

// A 64-bit division costs a GPU several times a 32-bit one.
INLINE u64 divide(u64 a, u64 b) { return (a | b) >> 32 ? a / b : (u64)((u32)a / (u32)b); }
INLINE u64 lesser(u64 a, u64 b) { return a < b ? a : b; }

// Moves to the start of a run along the innermost axis.
INLINE Offsets locate_run(Offsets at, Loop loop, const GLOBAL u8* scratch, u64 run) {
    Dim dim = loop.next;
    ROLLED for (u32 axis = 2; axis < loop.rank; axis++) {
        u64 outer = divide(run, dim.len);
        at = advance(at, dim.step, run - outer * dim.len);
        run = outer;
        dim = ((const GLOBAL Dim*)(scratch + loop.spilled))[axis - 2];
    }
    return advance(at, dim.step, run);
}

INLINE Offsets locate(Offsets at, Loop loop, const GLOBAL u8* scratch, u64 index) {
    if (loop.rank == 1) return advance(at, loop.inner.step, index);
    u64 run = divide(index, loop.inner.len);
    return locate_run(advance(at, loop.inner.step, index - run * loop.inner.len), loop, scratch, run);
}
