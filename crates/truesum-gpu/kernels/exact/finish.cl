// The passes over outputs.

// `status` keeps the complement of the first fault, which is four times its output's index plus its kind.
INLINE void report(GLOBAL u64* status, u64 output, u32 fault) { raise_to(status + FIRST_FAULT, ~(4 * output + fault)); }

KERNEL finish_outputs(Job job, const GLOBAL Offsets* listed, GLOBAL u8* out, STATE_PARAMETERS) {
    EACH_OUTPUT(output) {
        u64 index = job.first_group * job.width + output;
        u32 fault = 0;
        Number result = finish(job, planes, words, output, &fault);
        bool fits = store_number(job, out + (job.index == BY_LIST ? listed[output].out : (i64)(index * job.output.size)), result);
        if (fault != 0 || !fits) report(status, index, fault != 0 ? fault : FAULT_OVERFLOW);
    }
}

// Makes room in each word for as many digits again. The host has made a plane above every digit's.
KERNEL carry(Job job, STATE_PARAMETERS) {
    EACH_OUTPUT(output) {
        ROLLED for (u32 plane = 0; plane < job.planes; plane++) {
            u32 slot = planes[SLOTS + plane];
            if (slot < LINEAR_DIGITS || planes[slot + DIGIT] == NO_PLANE) continue;
            words[planes[slot + DIGIT] * job.outputs + output] += (i64)words[plane * job.outputs + output] >> 32;
            words[plane * job.outputs + output] &= 0xffffffff;
        }
    }
}

// Stores each element in the output's type. Its `out` offset is its index.
KERNEL cast(INPUT_PARAMETERS, GLOBAL u8* out, GLOBAL u64* status) {
    for (u64 element = BLOCK_ID * job.chunk + THREAD_ID; element < min((BLOCK_ID + 1) * job.chunk, job.elements); element += BLOCK_SIZE) {
        Offsets at = locate(job, dims, index, (u32)element);
        Number x = number_of_lane(lane_of(load_bits(values + at.values, job.input.size), job.input), job.input);
        if (!store_number(job, out + at.out * job.output.size, x)) report(status, at.out, FAULT_OVERFLOW);
    }
}

// Stores results that the host found. Each is a byte offset and then the bits.
KERNEL store(Job job, const GLOBAL u64* results, GLOBAL u8* out) {
    EACH_OUTPUT(output) store_bits(out + results[2 * output], results[2 * output + 1], job.output.size);
}
