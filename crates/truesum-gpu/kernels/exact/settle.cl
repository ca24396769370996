// Recomputes the sums that an estimate left undecided. It is launched after the estimate, and usually finds none.
//
// Each block has a chunk of the outputs, or shares that with others and has a split of the positions.

RESIDENT_KERNEL(3) settle(PARAMETERS(ExactJob)) {
    SHARED Undecided list;
    SHARED Columns columns;
    if (THREAD_ID == 0) list.len = 0;
    BARRIER();
    AWAIT_EARLIER_KERNEL();
    ALLOW_NEXT_KERNEL();
    u64 first = BLOCK_ID / given.splits * given.chunk, end = lesser(first + given.chunk, given.outputs);
    settle_outputs(given, values, second, mask, scratch, out, mailbox, first, first, end, 0, &list, &columns);
}
