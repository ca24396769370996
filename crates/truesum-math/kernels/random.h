// The twins of src/random.rs, operation for operation. They need math.h.

typedef struct {
    u32 word[4];
} Random;

INLINE Random philox(u64 seed, u32 a, u32 b, u32 c, u32 d) {
    u32 low = (u32)seed, high = (u32)(seed >> 32);
    UNROLL for (int round = 0; round < 10; round++) {
        u64 first = (u64)a * 0xd2511f53u, second = (u64)c * 0xcd9e8d57u;
        a = (u32)(second >> 32) ^ b ^ low, b = (u32)second, c = (u32)(first >> 32) ^ d ^ high, d = (u32)first;
        low += 0x9e3779b9u, high += 0xbb67ae85u;
    }
    Random random = {{a, b, c, d}};
    return random;
}

INLINE float uniform(u32 word) { return (float)(word >> 8) * 0x1p-24f; }

INLINE void normals(u32 radial, u32 angular, float* pair) {
    int whole;
    float rest = log2_f32(1.0f - uniform(radial), &whole);
    float radius = sqrt(((float)whole + rest) * -0x1.62e43p0f);
    float angle = (uniform(angular) - 0.5f) * 0x1.921fb6p1f, square = angle * angle;
    float sine = fma(fma(-1.0f / 39916800.0f, square, 1.0f / 362880.0f), square, -1.0f / 5040.0f);
    sine = fma(fma(fma(sine, square, 1.0f / 120.0f), square, -1.0f / 6.0f), square, 1.0f);
    float cosine = fma(fma(-1.0f / 3628800.0f, square, 1.0f / 40320.0f), square, -1.0f / 720.0f);
    cosine = fma(fma(fma(cosine, square, 1.0f / 24.0f), square, -0.5f), square, 1.0f);
    pair[0] = radius * (sine * angle), pair[1] = f32_from_bits(f32_to_bits(radius * cosine) ^ angular << 31);
}
