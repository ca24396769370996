// The state of the families that keep two sums.

typedef struct {
    Ball first, second;
} State;

INLINE State pair(Ball first, Ball second) {
    State both = {first, second};
    return both;
}

INLINE State empty_state() { return pair(exactly(0.0), exactly(0.0)); }
INLINE State merge(State a, State b) { return pair(plus(a.first, b.first), plus(a.second, b.second)); }
