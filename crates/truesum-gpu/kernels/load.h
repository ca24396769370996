// Fills a thread's tiles: TILE elements for each of its OUTS outputs.
//
// A load takes RUN_WIDTH adjacent elements of one output, or with ACROSS one element of each output.
// Lanes take loads in turn, so that neighbouring threads read neighbouring memory.

// Loads `count` adjacent elements: one, or an aligned 4, 8 or 16 bytes.
INLINE void load_adjacent(const GLOBAL u8* from, int size, int count, Bits* into) {
    u32 words[4];
    if (count == 1) {
        into[0] = (Bits)load_bits(from, size);
        return;
    }
    if (size * count == 16) load_16_bytes(from, words);
    else if (size * count == 8) load_8_bytes(from, words);
    else words[0] = LOAD(u32, from);
    UNROLL for (int at = 0; at < 16; at++) {
        if (at >= count) continue;
        if (size == 8) into[at] = (Bits)((u64)words[(2 * at + 1) % 4] << 32 | words[2 * at % 4]);
        else into[at] = words[at * size / 4 % 4] >> (at * size % 4 * 8) & ~0u >> (32 - 8 * size) % 32;
    }
}

// The positions from a tile's element 0 to its element e.
INLINE u32 position_in_tile(const Job* job, int e) { return e / RUN_WIDTH * job->lanes * RUN_WIDTH + e % RUN_WIDTH; }

// `at` holds the offsets of each tile's element 0.
INLINE void load_whole_tiles(const Job* job, Inputs inputs, const Offsets* at, Tile* tiles) {
    Offsets step = job->reduced.inner.step;
    UNROLL for (int e = 0; e < TILE; e += RUN_WIDTH) {
        UNROLL for (int j = 0; j < (ACROSS ? 1 : OUTS); j++) {
            Offsets from = advance(at[j], step, position_in_tile(job, e));
            // A constant distance needs no register.
            if (LOAD_STRIDE) from.values = at[j].values + e / RUN_WIDTH * LOAD_STRIDE;
            Bits x[16], y[16];
            load_adjacent(inputs.values + from.values, INPUT_SIZE, ACROSS ? OUTS : RUN_WIDTH, x);
            if (PAIRED) load_adjacent(inputs.second + from.second, SECOND_SIZE, ACROSS ? OUTS : RUN_WIDTH, y);
            UNROLL for (int k = 0; k < (ACROSS ? OUTS : RUN_WIDTH); k++) {
                Tile* tile = &tiles[ACROSS ? k : j];
                tile->x[ACROSS ? e : e + k] = x[k];
                tile->y[ACROSS ? e : e + k] = PAIRED ? y[k] : 0;
            }
        }
    }
    UNROLL for (int j = 0; j < OUTS; j++) {
        tiles[j].kept = ALL_KEPT;
        EACH_ELEMENT(e) {
            i64 mask_offset = advance(at[j], step, position_in_tile(job, e)).mask;
            if (!is_kept(inputs, mask_offset, tiles[j].x[e], tiles[j].y[e])) tiles[j].kept &= ~(1u << e);
        }
    }
}

// The same, where only `left` positions of the run remain from element 0 on.
INLINE void load_last_tiles(const Job* job, Inputs inputs, const Offsets* at, i32 left, Tile* tiles) {
    UNROLL for (int j = 0; j < OUTS; j++) {
        tiles[j].kept = 0;
        EACH_ELEMENT(e) {
            Offsets from = advance(at[j], job->reduced.inner.step, position_in_tile(job, e));
            tiles[j].x[e] = tiles[j].y[e] = 0;
            if ((i32)position_in_tile(job, e) < left && load_element(inputs, from, &tiles[j].x[e], &tiles[j].y[e])) {
                tiles[j].kept |= 1u << e;
            }
        }
    }
}
