// IQ of any strides, as (pair of frames, element, sample, frame). A thread writes one pair, with zeros past the last frame.
// A warp takes four elements of eight samples, so that it reads and writes whole sectors whichever axis is the densest.

typedef struct {
    Strided iq;
    u64 frames, samples, elements;
} Gathering;

KERNEL gather(Span span, Gathering job, const GLOBAL u8* iq, GLOBAL u8* gathered) {
    u64 item = item_of(span);
    u32 samples = job.samples, quads = (job.elements + 3) / 4, line = (u32)item / 4 / samples, words[4];
    u32 sample = (u32)item / 4 - line * samples, pair = line / quads, element = line % quads * 4 + (u32)item % 4;
    if (item >= span.count || element >= job.elements) return;
    UNROLL for (int part = 0; part < 4; part++) {
        u32 frame = 2 * pair + part / 2;
        i64 place = place_in(job.iq, 0, frame, sample, element) + part % 2 * PART_SIZE;
        words[part] = frame < job.frames ? f32_to_bits((float)load_part(iq + place)) : 0;
    }
    store_16_bytes(gathered + 16 * ((pair * job.elements + element) * samples + sample), words);
}
