// Fills a thread's tiles: TILE elements for each of its OUTS outputs.
//
// A load takes RUN_WIDTH adjacent elements of one output, or with ACROSS one element of each output.
// Lanes take loads in turn, so that neighbouring threads read neighbouring memory.

#define LOADED (ACROSS ? OUTS : RUN_WIDTH)
#define LOADS (OUTS * TILE / LOADED)
#define READS_SECOND (PAIRED && !IS_SELF)

// Each load is for element e of tile j, and for those that follow it.
#define EACH_LOAD(load, j, e) \
    UNROLL for (int load = 0, j = 0, e = 0; load < LOADS; load++, j = ACROSS ? 0 : load % OUTS, e = ACROSS ? load : load / OUTS * RUN_WIDTH)

// Loads one element, or an aligned 4, 8 or 16 bytes.
INLINE void load_words(const GLOBAL u8* from, int bytes, u32* words) {
    if (bytes == 16) load_16_bytes(from, words);
    else if (bytes == 8) load_8_bytes(from, words);
    else words[0] = (u32)load_bits(from, bytes);
}

// Loads only elements `first` to `end` of those.
INLINE void load_some_words(const GLOBAL u8* from, int size, int first, int end, u32* words) {
    u64 low = 0, high = 0;
    ROLLED for (int at = max(first, 0); at < min(end, RUN_WIDTH); at++) {
        u64 bits = load_bits(from + at * size, size) << at * size % 8 * 8;
        if (at * size < 8) low |= bits;
        else high |= bits;
    }
    words[0] = (u32)low, words[1] = (u32)(low >> 32), words[2] = (u32)high, words[3] = (u32)(high >> 32);
}

INLINE Bits element_of(const u32* words, int size, int at) {
    if (size == 8) return (Bits)((u64)words[(2 * at + 1) % 4] << 32 | words[2 * at % 4]);
    return words[at * size / 4 % 4] >> (at * size % 4 * 8) & ~0u >> (32 - 8 * size) % 32;
}

// The positions from a tile's element 0 to its element e.
INLINE i32 position_in_tile(const Job* job, int e) { return e / RUN_WIDTH * job->lanes * RUN_WIDTH + e % RUN_WIDTH; }

// `at` holds the offsets of each tile's element 0. At an edge, the run has only positions `first` to `end` from there.
INLINE void load_tiles(const Job* job, Inputs inputs, const Offsets* at, bool is_edge, i32 first, i32 end, Tile* tiles) {
    Offsets step = job->reduced.inner.step;
    u32 x[LOADS][4], y[LOADS][4];
    EACH_LOAD(load, j, e) {
        i32 position = position_in_tile(job, e);
        Offsets from = advance(at[j], step, position);
        // A constant distance needs no register.
        if (LOAD_STRIDE) from.values = at[j].values + e / RUN_WIDTH * LOAD_STRIDE;
        // A load may take in other runs' elements too, but nothing outside the array.
        i64 inside = from.values - job->header.start.values;
        bool is_whole = SKEWED ? inside >= 0 && inside + 16 <= job->extent : position + RUN_WIDTH <= end;
        UNROLL for (int word = 0; word < 4; word++) x[load][word] = y[load][word] = 0;
        if (!is_edge || (is_whole && position < end)) {
            load_words(inputs.values + from.values, INPUT_SIZE * LOADED, x[load]);
            if (READS_SECOND) load_words(inputs.second + from.second, SECOND_SIZE * LOADED, y[load]);
        } else if (RUN_WIDTH > 1 && position < end) {
            load_some_words(inputs.values + from.values, INPUT_SIZE, first - position, end - position, x[load]);
            if (READS_SECOND) load_some_words(inputs.second + from.second, SECOND_SIZE, first - position, end - position, y[load]);
        }
    }
    EACH_LOAD(load, j, e) {
        UNROLL for (int k = 0; k < LOADED; k++) {
            Tile* tile = &tiles[ACROSS ? k : j];
            Bits value = tile->x[ACROSS ? e : e + k] = element_of(x[load], INPUT_SIZE, k);
            tile->y[ACROSS ? e : e + k] = READS_SECOND ? element_of(y[load], SECOND_SIZE, k) : PAIRED ? value : 0;
        }
    }

    // Past the end, the elements are zeros, which most families can take as they are.
    is_edge = is_edge && (SKEWED || MASKED || IS_EXTREMUM || MOMENTS || EXPONENTIALS || !(HAS_LINEAR || HAS_QUADRATIC));
    u32 present = is_edge ? 0 : ALL_KEPT;
    UNROLL for (int e = 0; is_edge && e < TILE; e += RUN_WIDTH) {
        present |= ((1u << min(max(end - position_in_tile(job, e), 0), RUN_WIDTH)) - 1) << e;
    }
    if (SKEWED && is_edge) present &= ~0u << max(first, 0);
    UNROLL for (int j = 0; j < OUTS; j++) {
        tiles[j].kept = present;
        EACH_ELEMENT(e) {
            i64 mask_offset = advance(at[j], step, position_in_tile(job, e)).mask;
            if (MASKED && (present >> e & 1) && !is_kept(inputs, mask_offset, tiles[j].x[e], tiles[j].y[e])) tiles[j].kept &= ~(1u << e);
        }
    }
}
