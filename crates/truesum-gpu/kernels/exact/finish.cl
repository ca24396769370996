// The kernels that take a superaccumulator's outputs, or elements, one by one.

#define EACH_INDEX(index, end) \
    for (u64 index = BLOCK_ID * job->chunk + THREAD_ID; index < min((BLOCK_ID + 1) * job->chunk, end); index += BLOCK_SIZE)

KERNEL finish_outputs(PARAMETERS(ExactJob)) {
    ExactJob own = given, *job = &own;
    Pass pass = pass_of(job, scratch);
    EACH_INDEX(output, pass.outputs) {
        Totals totals;
        open_totals(&totals);
        ROLLED for (int round = SURVEYING; round <= ADDING; round++) {
            if (round == ADDING) make_room(job, &totals);
            ROLLED for (u32 plane = 0; plane < pass.planes; plane++) {
                u32 slot = LAYOUT->slot_of[plane];
                u64 word = WORD(pass, plane, output);
                if (slot == COUNT) totals.count = word;
                else if (slot == GREATEST_KEY) totals.key = word;
                else if (slot < LINEAR_DIGITS) totals.specials |= (u32)(word != 0) << slot;
                else take_word(job, &totals, round, slot, word);
            }
        }
        u64 index = pass.first + output;
        u32 fault = store_finished(job, out + index * job->output.size, &totals);
        if (fault != 0) raise_to(&LAYOUT->first_fault, ~(8 * index + fault));
    }
}

// Makes room in each word for as many digits again. There is a plane above every digit's.
KERNEL carry(PARAMETERS(ExactJob)) {
    ExactJob* job = &given;
    Pass pass = pass_of(job, scratch);
    EACH_INDEX(output, pass.outputs) {
        ROLLED for (u32 plane = 0; plane < pass.planes; plane++) {
            u32 slot = LAYOUT->slot_of[plane];
            if (slot < LINEAR_DIGITS || LAYOUT->plane_of[slot + DIGIT] == NO_PLANE) continue;
            WORD(pass, LAYOUT->plane_of[slot + DIGIT], output) += (i64)WORD(pass, plane, output) >> 32;
            WORD(pass, plane, output) &= 0xffffffff;
        }
    }
}

// Tells the host of the first thing that went wrong with groups.
KERNEL report(PARAMETERS(ExactJob)) {
    ExactJob* job = &given;
    mailbox += job->header.mailbox;
    u64 row = ~LAYOUT->bad_key, first = ~LAYOUT->first_fault, fault = first % 8;
    if (THREAD_ID != 0 || (LAYOUT->bad_key | LAYOUT->first_fault) == 0) return;
    if (LAYOUT->bad_key != 0) {
        i64 key = to_integer(load_bits(mask + job->header.start.mask + (i64)row * job->key_stride, job->mask.size), OF(job->mask));
        bool is_negative = job->mask.kind == KIND_SIGNED && key < 0;
        mailbox[KEY_DETAILS] = row, mailbox[KEY_DETAILS + 1] = is_negative ? 0 - (u64)key : (u64)key;
        mailbox[KEY_DETAILS + 2] = is_negative, mailbox[KEY_DETAILS + 3] = job->size;
        fault = FAULT_BAD_KEY;
    } else if (fault == FAULT_EMPTY) {
        mailbox[GROUP_DETAIL] = first / 8 / job->width;
        fault = FAULT_EMPTY_GROUP;
    }
    mailbox[fault] = job->header.subject;
}

// Stores each element in the output's type. Its `out` offset is its index.
KERNEL cast(PARAMETERS(ExactJob)) {
    ExactJob* job = &given;
    EACH_INDEX(element, job->elements) {
        Offsets at = locate(job->header.start, job->reduced, scratch, element);
        u64 bits = load_bits(values + at.values, job->input.size);
        GLOBAL u8* to = out + at.out * job->output.size;
        if (job->input.kind == job->output.kind && job->input.size == job->output.size) {
            store_bits(to, bits, job->output.size);
        } else if (!store_number(job, to, number_of_lane(lane_of(bits, job->input), job->input))) {
            mailbox[job->header.mailbox + FAULT_OVERFLOW] = job->header.subject;
        }
    }
}
