// What becomes of the outputs that a kernel cannot decide. If it SETTLES them, it lists them and recomputes them at its end,
// which saves a short call the launch of exact/settle.cl.

#if SETTLES

typedef struct {
    Undecided list;
    union {
        Partial partials[BLOCK_SIZE];
        Columns columns;
    } room;
} Shared;

// The block has outputs from `first` on. Every thread must begin and end.
#define BEGIN_OUTPUTS(shared)                 \
    if (THREAD_ID == 0) shared.list.len = 0; \
    BARRIER()
#define LEAVE_UNDECIDED(shared, output, first) shared.list.outputs[atomic_add_u32(&shared.list.len, 1)] = (u32)((output) - (first))
#define END_OUTPUTS(shared, first)                                                                                       \
    FULL_BARRIER();                                                                                                      \
    u32 undecided = shared.list.len;                                                                                     \
    if (undecided == 0) return;                                                                                          \
    given.exact.header = given.header;                                                                                   \
    settle_outputs(given.exact, values, second, mask, scratch, out, mailbox, first, first, first, undecided, &shared.list, &shared.room.columns)

#else

typedef struct {
    struct {
        Partial partials[ONE_LANE ? 1 : BLOCK_SIZE];
    } room;
} Shared;

#define BEGIN_OUTPUTS(shared)
#define LEAVE_UNDECIDED(shared, output, first) mark_undecided(job, scratch, output)
#define END_OUTPUTS(shared, first)

#endif
