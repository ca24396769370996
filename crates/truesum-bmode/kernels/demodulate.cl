// RF to IQ, with a thread for each element's I and one for its Q. The twin of src/channels/demodulate.rs, which explains it.

// The samples that are loaded together, since each step of the filter waits for the last.
#define AHEAD 8

typedef struct {
    double gain, last, earlier;
} Section;

typedef struct {
    Strided rf;
    Section sections[3];
    u64 transmits, samples, elements;
} Job;

INLINE void settle(const Job* job, double* state, double x) {
    state[0] = (1.0 - job->sections[0].gain) * x;
    UNROLL for (int at = 1; at < 3; at++) {
        state[2 * at - 1] = (1.0 - job->sections[at].gain) * x;
        state[2 * at] = (job->sections[at].gain + job->sections[at].earlier) * x;
    }
}

INLINE float filtered(const Job* job, double* state, double x) {
    double fed = job->sections[0].gain * x, y = fed + state[0];
    state[0] = fma(job->sections[0].last, y, fed);
    UNROLL for (int at = 1; at < 3; at++) {
        fed = job->sections[at].gain * y;
        y = fed + state[2 * at - 1];
        state[2 * at - 1] = fma(job->sections[at].last, y, fma(fed, 2.0, state[2 * at]));
        state[2 * at] = fma(job->sections[at].earlier, y, fed);
    }
    return canonical((float)y);
}

KERNEL demodulate(Span span, Job job, const GLOBAL u8* rf, const GLOBAL double* carrier, GLOBAL float* iq) {
    u64 item = item_of(span), lines = 2 * job.elements, event = item / lines, line = item % lines;
    if (item >= span.count) return;
    rf += place_in(job.rf, event / job.transmits, event % job.transmits, 0, line / 2);
    carrier += line % 2, iq += event * job.samples * lines + line;
#define MIXED(sample) (carrier[2 * (sample)] * load_part(rf + (sample) * job.rf.strides[2]))
    int last = (int)job.samples - 1, extension = min(EXTENSION, last);
    double state[5], ahead[AHEAD], end = MIXED(0);
    float tail[EXTENSION];

    settle(&job, state, 2.0 * end - MIXED(extension));
    for (int sample = extension; sample > 0; sample--) filtered(&job, state, 2.0 * end - MIXED(sample));
    for (int first = 0; first <= last; first += AHEAD) {
        UNROLL for (int at = 0; at < AHEAD; at++) ahead[at] = MIXED(min(first + at, last));
        UNROLL for (int at = 0; at < AHEAD; at++) {
            if (first + at <= last) iq[(first + at) * lines] = filtered(&job, state, ahead[at]);
        }
    }
    end = MIXED(last);
    for (int at = 0; at < extension; at++) tail[at] = filtered(&job, state, 2.0 * end - MIXED(last - 1 - at));

    settle(&job, state, tail[extension - 1]);
    for (int at = extension - 1; at >= 0; at--) filtered(&job, state, tail[at]);
    for (int first = last; first >= 0; first -= AHEAD) {
        UNROLL for (int at = 0; at < AHEAD; at++) ahead[at] = iq[max(first - at, 0) * lines];
        UNROLL for (int at = 0; at < AHEAD; at++) {
            if (first - at >= 0) iq[(first - at) * lines] = filtered(&job, state, ahead[at]);
        }
    }
}
