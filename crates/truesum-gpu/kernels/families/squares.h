// The sum of the squares of f32, f16 or bf16, for a result no wider. It has no twin on the CPU. What it loses is measured,
// so ties are decided.

typedef Ball State;

INLINE State empty_state() { return exactly(0.0); }
INLINE State merge(State a, State b) { return plus(a, b); }

INLINE State tile_state(const Tile* tile, double origin) {
#if SPARES_F64
    // Within 2^35 of one, nothing below overflows or underflows. `high` starts above every square and stays below twice its
    // start, so each step and the whole distance are exact differences. With v = 2^-24, each rest and each addition of one
    // loses at most v of `rests`, which makes TILE v in all. The last addition loses at most 2^-53 of `start`.
    int highest, lowest;
    exponents(tile, &highest, &lowest);
    if (highest <= 127 + 35 && lowest >= 127 - 35) {
        float start = 0.0f, low = 0.0f, rests = 0.0f;
        EACH_ELEMENT(e) start = fma(to_f32(term(tile, e), INPUT), to_f32(term(tile, e), INPUT), start);
        float high = start += start;
        EACH_ELEMENT(e) {
            float x = to_f32(term(tile, e), INPUT), next = fma(x, x, high), rest = fma(x, x, high - next);
            high = next, low += rest, rests += fabs(rest);
        }
        float error = rests == 0.0f ? 0.0f : rests * (TILE * 0x1p-24f) + start * 0x1p-53f;
        return ball((double)(high - start) + (double)low, 0.0, (double)error);
    }
#endif
    Ball sum = exactly(0.0);
    EACH_ELEMENT(e) sum = plus_roughly(sum, to_f64(term(tile, e), INPUT) * to_f64(term(tile, e), INPUT));
    return sum;
}

INLINE Outcome finish(State sum, double count, double origin, const Job* job) { return finish_total(sum, count, job); }
