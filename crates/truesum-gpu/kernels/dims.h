// The twins of truesum-plan/src/dims.rs.

typedef struct {
    i64 values, second, mask, out;
} Offsets;

typedef struct {
    u64 len;
    Offsets step;
} Dim;

INLINE Offsets advance(Offsets at, Offsets step, i64 times) {
    Offsets moved = {at.values + step.values * times, at.second + step.second * times,
                     at.mask + step.mask * times, at.out + step.out * times};
    return moved;
}
