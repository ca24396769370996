// Recomputes the products that an estimate left undecided, with ever more limbs.

#define FEWEST_LIMBS 8
// Up to this many elements, a thread takes a whole output. Otherwise this many threads share one.
#define SHORT_OUTPUT 256
#define SHARERS 64

// Of every `step`th position.
INLINE void multiply_positions(const ExactJob* job, const GLOBAL u8* values, const GLOBAL u8* mask, GLOBAL u8* scratch, Offsets start, u64 first,
                               u32 step, Product* product) {
    const GLOBAL u8* second = values;
    open_product(job, product);
    ROLLED for (u64 position = first; position < job->elements; position += step) {
        Element element;
        LOAD_ELEMENT(element, locate(start, job->reduced, scratch, position), true);
        element = in_lanes(job, element);
        if (element.mask != 0 && !is_skipped(job, element)) multiply_by_lane(job, product, element.x);
    }
}

KERNEL settle_products(PARAMETERS(ExactJob)) {
    ExactJob own = given, *job = &own;
    SHARED Undecided list;
    SHARED Product shared[SHARERS];
    SHARED u32 is_open;
    if (THREAD_ID == 0) list.len = 0;
    BARRIER();
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();
    u32 waiting = 0, sharers = job->positions <= SHORT_OUTPUT ? 1 : SHARERS, share = THREAD_ID % sharers;
    u64 first = BLOCK_ID * job->chunk, end = lesser(first + job->chunk, job->outputs), region = first, settled = 0;
    while ((waiting = fill_list(job, out, scratch, first, &region, end, waiting, &list)) > 0) {
        u32 len = sharers == 1 ? min(waiting, (u32)BLOCK_SIZE) : 1, fault = FAULT_NEAR_A_TIE;
        waiting -= len, settled += len;
        bool takes_part = THREAD_ID / sharers < len;
        Offsets start = locate(job->header.start, job->kept, scratch, first + list.outputs[waiting + min(THREAD_ID / sharers, len - 1)]);
        bool goes_on;
        job->limbs = FEWEST_LIMBS;
        do {
            Product product;
            bool works = takes_part && fault == FAULT_NEAR_A_TIE;
            if (works) multiply_positions(job, values, mask, scratch, start, share, sharers, &product);
            if (works && sharers > 1) shared[share] = product;
            if (THREAD_ID == 0) is_open = 0;
            BARRIER();
            if (works && share == 0) {
                ROLLED for (u32 other = 1; other < sharers; other++) {
                    Product more = shared[other];
                    scale_by(job, &product, more.mantissa, job->limbs, more.exponent, more.flags);
                }
                fault = store_product(job, out + start.out, &product);
                if (fault == FAULT_NEAR_A_TIE) atomic_or_u32(&is_open, 1);
            }
            BARRIER();
            goes_on = is_open, job->limbs *= 2;
            BARRIER();
        } while (goes_on && job->limbs <= MOST_LIMBS);
        if (takes_part && share == 0 && fault != 0) mailbox[job->header.mailbox + fault] = job->header.subject;
        if (THREAD_ID == 0) list.len = waiting;
        BARRIER();
    }
    count_settled(job, mailbox, settled);
}
