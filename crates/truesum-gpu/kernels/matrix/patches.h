// The entries of a tile that each thread has, which lie as the tensor cores need them. A warp has PATCHES_DOWN by PATCHES_ACROSS patches of
// 16 by 8 entries, and in each a thread has two rows, eight apart, and two neighbouring columns.

#define WARPS_ACROSS (BLOCK_SIZE / 32 / WARPS_DOWN)
#define PATCHES_DOWN (ROWS / WARPS_DOWN / 16)
#define PATCHES_ACROSS (COLUMNS / WARPS_ACROSS / 8)
#define OWN_ROWS (2 * PATCHES_DOWN)
#define OWN_COLUMNS (2 * PATCHES_ACROSS)

#define WARP_ROW (THREAD_ID / 32 % WARPS_DOWN * 16 * PATCHES_DOWN)
#define WARP_COLUMN (THREAD_ID / 32 / WARPS_DOWN * 8 * PATCHES_ACROSS)
INLINE u32 own_row(u32 nth) { return WARP_ROW + 8 * nth + THREAD_ID % 32 / 4; }
INLINE u32 own_column(u32 nth) { return WARP_COLUMN + 8 * (nth / 2) + 2 * (THREAD_ID % 4) + nth % 2; }

typedef double Sums[OWN_ROWS][OWN_COLUMNS];

// Over the bits that are set.
#define EACH_BIT(nth, bits) ROLLED for (u64 rest = bits, nth; nth = 63 - leading_zeros(rest), rest != 0; rest ^= (u64)1 << nth)

// Every thread must call it, with a bit for each of its own entries that is undecided. The list must be empty. Few entries are retried,
// and many are left to a finer pass.
INLINE void follow_up(const Job* job, const GLOBAL u8* values, const GLOBAL u8* second, const GLOBAL u8* bias, GLOBAL u8* out, GLOBAL u8* scratch,
                      Tile tile, u64 undecided, LOCAL Retries* retries, LOCAL Ball* balls) {
    EACH_BIT(nth, undecided) list_retry(retries, own_row(nth / OWN_COLUMNS) * COLUMNS + own_column(nth % OWN_COLUMNS));
    FULL_BARRIER();
    u32 count = retries->len;
    if (is_crowd(count, tile.rows * tile.columns)) {
        EACH_BIT(nth, undecided) mark_undecided(job, scratch, entry_of(job, tile, own_row(nth / OWN_COLUMNS), own_column(nth % OWN_COLUMNS)).out / OUTPUT_SIZE);
        if (THREAD_ID == 0) scratch[job->crowded] = MARK;
        count = 0;
    }
    u32 lanes = lanes_for(count), entry = THREAD_ID / lanes < count ? retries->entries[THREAD_ID / lanes] : 0;
    retry(job, values, second, bias, out, scratch, THREAD_ID / lanes < count, entry_of(job, tile, entry / COLUMNS, entry % COLUMNS), lanes, balls);
}
