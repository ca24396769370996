// What the kernels for channel data share. The host's side is src/channels/kernels.rs.

// A launch has a thread for each item from `first` on, of `count` in all.
typedef struct {
    u64 first, count;
} Span;

INLINE u64 item_of(Span span) { return span.first + (u64)BLOCK_ID * BLOCK_SIZE + THREAD_ID; }

// An array of four axes, in bytes.
typedef struct {
    i64 offset, strides[4];
} Strided;

INLINE i64 place_in(Strided array, i64 a, i64 b, i64 c, i64 d) {
    return array.offset + a * array.strides[0] + b * array.strides[1] + c * array.strides[2] + d * array.strides[3];
}

INLINE float canonical(float x) { return x == x ? x : f32_from_bits(0x7fc00000); }
