// Delay-and-sum. A thread keeps one pixel's sums for WIDTH frames in registers. A warp's pixels go through the elements
// together, and so read a few neighbouring samples. The twin of src/channels/beamform, which explains it.

#define PLANE 0
#define SPHERICAL 1

typedef struct {
    double samples_a_metre, sample_at_zero, last_sample, half_turns_a_metre, twice_f_number;
    double front[3];
    u64 kind, starts, elements, padded, samples, pixels, columns, first_frame, frames, transmit;
} Job;

INLINE double length_of(double dx, double dz) { return sqrt(fma(dx, dx, dz * dz)); }

INLINE double arrival(const Job* job, const GLOBAL double* table, double x, double z) {
    if (job->kind == PLANE) return job->front[2] + fma(x, job->front[0], z * job->front[1]);
    if (job->kind == SPHERICAL) {
        double way = length_of(x - job->front[0], z - job->front[1]);
        return job->front[2] + (z < job->front[1] ? -way : way);
    }
    double earliest = f64_from_bits((u64)0x7ff << 52);
    for (u32 at = 0; at < job->elements; at++) {
        double own = table[job->starts + at] + length_of(x - table[at], z - table[job->padded + at]);
        earliest = own < earliest ? own : earliest;
    }
    return job->front[2] + earliest;
}

// Returns the cosine.
INLINE float turned(double half_turns, float* sine) {
    double shifted = half_turns + ROUNDER;
    float angle = (float)(half_turns - (shifted - ROUNDER)) * 0x1.921fb6p1f, square = angle * angle;
    float even = fma(fma(fma(1.0f / 479001600.0f, square, -1.0f / 3628800.0f), square, 1.0f / 40320.0f), square, -1.0f / 720.0f);
    float odd = fma(fma(fma(-1.0f / 39916800.0f, square, 1.0f / 362880.0f), square, -1.0f / 5040.0f), square, 1.0f / 120.0f);
    even = fma(fma(fma(even, square, 1.0f / 24.0f), square, -0.5f), square, 1.0f);
    odd = fma(fma(odd, square, -1.0f / 6.0f), square, 1.0f);
    u32 sign = (u32)f64_to_bits(shifted) << 31;
    *sine = f32_from_bits(f32_to_bits(odd * angle) ^ sign);
    return f32_from_bits(f32_to_bits(even) ^ sign);
}

RESIDENT_KERNEL(2) delay_and_sum(Span span, Job job, const GLOBAL double* table, const GLOBAL double* xs,
        const GLOBAL double* zs, const GLOBAL u8* gathered, GLOBAL u64* images) {
    // The last pixels start first: they are usually the deepest, which have the most elements.
    u64 block = (span.count - 1 - item_of(span)) / BLOCK_SIZE, groups = (job.frames + WIDTH - 1) / WIDTH;
    u64 pixel = block / groups * BLOCK_SIZE + THREAD_ID, first_frame = block % groups * WIDTH;
    if (pixel >= job.pixels) return;
    double x = xs[job.columns ? pixel % job.columns : pixel], z = zs[job.columns ? pixel / job.columns : pixel];
    double there = arrival(&job, table, x, z);
    u32 elements = job.elements, padded = job.padded, samples = job.samples;
    u64 pair_bytes = 16 * job.elements * job.samples;
    gathered += first_frame / 2 * pair_bytes;

    float by_cosine[2 * WIDTH], by_sine[2 * WIDTH];
    UNROLL for (int part = 0; part < 2 * WIDTH; part++) by_cosine[part] = by_sine[part] = 0;
    ROLLED for (u32 element = 0; element < elements; element++) {
        double dx = x - LOAD(double, table + element), dz = z - LOAD(double, table + padded + element);
        double across = LOAD(double, table + 2 * padded + element), along = LOAD(double, table + 3 * padded + element);
        if (!(job.twice_f_number * fabs(fma(dx, along, -(dz * across))) <= fma(dx, across, dz * along))) continue;
        double path = there + length_of(dx, dz), sample = fma(path, job.samples_a_metre, job.sample_at_zero);
        if (!(sample >= 0 && sample <= job.last_sample)) continue;
        u32 row = (u32)sample;
        float fraction = (float)(sample - row), sine, cosine = turned(path * job.half_turns_a_metre, &sine);
        const GLOBAL u8* from = gathered + 16 * (u64)(element * samples + row);
        UNROLL for (int pair = 0; pair < WIDTH / 2; pair++, from += pair_bytes) {
            u32 before[4], after[4];
            load_16_bytes(from, before), load_16_bytes(from + 16, after);
            UNROLL for (int part = 0; part < 4; part++) {
                float start = f32_from_bits(before[part]), value = fma(f32_from_bits(after[part]) - start, fraction, start);
                by_cosine[4 * pair + part] = fma(value, cosine, by_cosine[4 * pair + part]);
                by_sine[4 * pair + part] = fma(value, sine, by_sine[4 * pair + part]);
            }
        }
    }
    images += (job.first_frame + first_frame) * job.pixels + pixel;
    UNROLL for (int frame = 0; frame < WIDTH; frame++, images += job.pixels) {
        if (first_frame + frame >= job.frames) continue;
        u64 earlier = job.transmit ? *images : 0;
        float re = f32_from_bits((u32)earlier) + (by_cosine[2 * frame] - by_sine[2 * frame + 1]);
        float im = f32_from_bits((u32)(earlier >> 32)) + (by_cosine[2 * frame + 1] + by_sine[2 * frame]);
        *images = f32_to_bits(canonical(re)) | (u64)f32_to_bits(canonical(im)) << 32;
    }
}
