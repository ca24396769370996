// Exact sums of f32 terms that a kernel makes as it goes. The kernel defines SUMS, and gives each fewer than
// 2^15 terms in a block. `rounded_block_sums` in src/sums.rs reads the totals.
//
// A sum is 16-bit digits in signed words, then a count of the terms that were not finite. A block keeps
// several copies, so that its threads seldom add to the same word at once.

#define SUM_WORDS 19
#define SUM_COPIES 16
#define BLOCK_SUMS_WORDS (SUMS * SUM_WORDS * SUM_COPIES)

// A barrier must follow.
INLINE void clear_sums(LOCAL u32* sums) {
    for (u32 at = THREAD_ID; at < BLOCK_SUMS_WORDS; at += BLOCK_SIZE) sums[at] = 0;
}

INLINE void add_term(LOCAL u32* sums, int sum, float term) {
    u32 bits = f32_to_bits(term), rest = bits & 0x7fffffff, place = max(rest >> 23, 1u) - 1, shift = place % 16;
    u32 mantissa = rest - (place << 23), sign = rest == bits ? 1 : ~0u;
    LOCAL u32* own = sums + sum * SUM_WORDS * SUM_COPIES + THREAD_ID % SUM_COPIES;
    if (rest >= 0x7f800000) {
        atomic_add_u32(own + (SUM_WORDS - 1) * SUM_COPIES, 1);
    } else if (rest != 0) {
        own += place / 16 * SUM_COPIES;
        atomic_add_u32(own, sign * (mantissa << shift & 0xffff));
        atomic_add_u32(own + SUM_COPIES, sign * (mantissa >> (16 - shift) & 0xffff));
        atomic_add_u32(own + 2 * SUM_COPIES, sign * (mantissa >> (16 - shift) >> 16));
    }
}

// Adds the block's sums to totals that start at zero. A barrier must come before.
INLINE void flush_sums(LOCAL u32* sums, GLOBAL u64* totals) {
    for (u32 word = THREAD_ID; word < SUMS * SUM_WORDS; word += BLOCK_SIZE) {
        u32 total = 0;
        for (u32 copy = 0; copy < SUM_COPIES; copy++) total += sums[word * SUM_COPIES + (copy + word) % SUM_COPIES];
        if (total != 0) atomic_add_u64(totals + word, (u64)(i64)(i32)total);
    }
}
