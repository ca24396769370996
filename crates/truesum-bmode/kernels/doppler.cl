// What comes before and after the library's sums along the frames. The twin of src/channels/doppler.rs, which explains it.

typedef struct {
    Strided tile;
    u64 frames, terms;
    double velocity_a_radian;
    u64 columns, first_pixel;
} Job;

// A thread for each part of each pixel. It has no room for the frames, so it takes the earlier polynomials off afresh for
// each later one.
KERNEL residuals(Span span, Job job, const GLOBAL u8* images, const GLOBAL double* basis, GLOBAL float* planes) {
    u64 item = item_of(span), pixel = item / 2, pixels = span.count / 2, part = item % 2;
    if (item >= span.count) return;
    images += place_in(job.tile, 0, 0, pixel / job.columns, pixel % job.columns) + (i64)part * PART_SIZE;
    double shares[MOST_DEGREE + 1];
    for (u32 term = 0; term <= job.terms; term++) {
        double share = 0;
        for (u64 frame = 0; frame < job.frames; frame++) {
            double x = load_part(images + (i64)frame * job.tile.strides[1]);
            for (u32 earlier = 0; earlier < term; earlier++) x = fma(-shares[earlier], basis[earlier * job.frames + frame], x);
            if (term < job.terms) {
                share = fma(x, basis[term * job.frames + frame], share);
            } else {
                planes[(part * job.frames + frame) * pixels + pixel] = (float)x;
                if (part == 0) planes[(2 * job.frames + frame) * pixels + pixel] = -(float)x;
            }
        }
        if (term < job.terms) shares[term] = share;
    }
}

INLINE double angle_of(double re, double im) {
    bool is_steep = fabs(im) > fabs(re);
    double tangent = is_steep ? fabs(re) / fabs(im) : fabs(im) / fabs(re), series = 0;
    UNROLL for (int halving = 0; halving < 2; halving++) tangent /= 1.0 + sqrt(fma(tangent, tangent, 1.0));
    UNROLL for (int n = 7; n >= 0; n--) series = fma(series, -(tangent * tangent), 1.0 / (2 * n + 1));
    double acute = is_steep ? 0x1.921fb54442d18p0 - 4.0 * tangent * series : 4.0 * tangent * series;
    double size = re < 0 ? 0x1.921fb54442d18p1 - acute : acute;
    return re == 0 && im == 0 ? 0 : im < 0 ? -size : size;
}

KERNEL flow(Span span, Job job, const GLOBAL double* energy, const GLOBAL double* re, const GLOBAL double* im,
        GLOBAL float* power, GLOBAL float* velocity) {
    u64 pixel = item_of(span);
    if (pixel >= span.count) return;
    power[job.first_pixel + pixel] = canonical((float)(energy[pixel] / (double)job.frames));
    velocity[job.first_pixel + pixel] = canonical((float)(angle_of(re[pixel], im[pixel]) * job.velocity_a_radian));
}
