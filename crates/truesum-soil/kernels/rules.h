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

INLINE Amount times(Amount carbon, float rate) { return (Amount)fmin(rate * (float)carbon, CAP); }

INLINE Amount share_of(Rates rates, Amount carbon, u32 sharers) {
    Amount offer = min(times(carbon, rates.decomposition), carbon);
    return offer / max(sharers, 1u);
}

// Feeds a colony that is not dormant, and returns the CO2 that it releases.
INLINE Amount feed_colony(Rates rates, HELD Amount* colony, const HELD Index* link, const HELD Index* end, const HELD Amount* shares, HELD Amount* deposits) {
    Amount carbon = *colony, breath = times(carbon, rates.respiration), needed = breath + times(carbon, rates.growth), offered = 0;
    // Past what it needs, the rest of the offer does not matter.
    for (const HELD Index* at = link; at < end && offered < needed; at++) offered += shares[*at];
    if (offered < breath) {
        *colony = carbon | DORMANT;
        return 0;
    }
    Amount wanted = min(offered, needed);
    *colony = carbon + wanted - breath;
    for (; wanted > 0; link++) {
        Amount drawn = min(shares[*link], wanted);
        atomic_add_amount(deposits + *link, 0 - drawn);
        wanted -= drawn;
    }
    return breath;
}
