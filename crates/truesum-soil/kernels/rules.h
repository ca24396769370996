// What a deposit and a colony do in a step. The twin of src/cpu.rs.

#if IS_WIDE
typedef u64 Amount;
#define atomic_add_amount atomic_add_u64
#define CAP 0x1p54f
#else
typedef u32 Amount;
#define atomic_add_amount atomic_add_u32
#define CAP 0x1p30f
#endif

// Where a world is held, and the type of a deposit's index there.
#if IS_SHARED
#define HELD LOCAL
typedef u16 Index;
#else
#define HELD GLOBAL
typedef u32 Index;
#endif

// A dormant colony has this bit set in its carbon.
#define DORMANT ((Amount)1 << (8 * sizeof(Amount) - 1))

typedef struct {
    float respiration, growth, decomposition;
} Rates;

// A colony's own rates of respiration and growth replace the world's, unless they are negative.
INLINE Rates rates_of(Rates rates, const GLOBAL float* own, u32 colony) {
    if (HAS_OWN_RATES && own[2 * colony] >= 0.0f) rates.respiration = own[2 * colony];
    if (HAS_OWN_RATES && own[2 * colony + 1] >= 0.0f) rates.growth = own[2 * colony + 1];
    return rates;
}

INLINE Amount times(Amount carbon, float rate) { return (Amount)fmin(rate * (float)carbon, CAP); }

INLINE Amount share_of(Rates rates, Amount carbon, u32 sharers) {
    Amount offer = min(times(carbon, rates.decomposition), carbon);
    return offer / max(sharers, 1u);
}

// Feeds a colony that is not dormant, and returns the CO2 that it releases.
INLINE Amount feed_colony(Rates rates, HELD Amount* colony, const HELD Index* link, const HELD Index* end,
        const HELD Amount* shares, HELD Amount* deposits) {
    Amount carbon = *colony, breath = times(carbon, rates.respiration);
    Amount needed = breath + times(carbon, rates.growth), lacking = needed;
    for (const HELD Index* next = link; next < end && lacking > 0; next += 4) {
        // Four loads at a time, since each would otherwise wait for the one before.
        u32 four[4];
        Amount offers[4];
        UNROLL for (int at = 0; at < 4; at++) four[at] = next + at < end ? next[at] : next[0];
        UNROLL for (int at = 0; at < 4; at++) offers[at] = next + at < end ? shares[four[at]] : 0;
        UNROLL for (int at = 0; at < 4; at++) {
            Amount drawn = min(offers[at], lacking);
            if (drawn > 0) atomic_add_amount(deposits + four[at], 0 - drawn);
            lacking -= drawn;
        }
    }
    if (needed - lacking < breath) {
        ROLLED for (; link < end; link++) atomic_add_amount(deposits + *link, shares[*link]);
        *colony = carbon | DORMANT;
        return 0;
    }
    *colony = carbon + (needed - lacking - breath);
    return breath;
}
