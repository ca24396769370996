// What the kernels of a schedule share. The host's side is src/schedule.rs and src/mailbox.rs.

// The first member of every `Job`.
typedef struct {
    Offsets start;
    // The index of this call's first word in the mailbox, and what to write there for a fault.
    u64 mailbox, subject;
} Header;

// An array that a kernel does not use may be any buffer. A kernel whose threads each change the job makes a copy first,
// since PoCL lets them share `given`.
#define PARAMETERS(Job)                                                                                  \
    Job given, const GLOBAL u8* values, const GLOBAL u8* second, const GLOBAL u8* mask, GLOBAL u8* out, \
        GLOBAL u8* scratch, GLOBAL u64* mailbox

// Scratch memory that a job does without.
#define NOWHERE (~(u64)0)

// What an estimate stores for an output that it cannot decide. In every float format it is a NaN that no result is. An
// integer result that happens to be this is simply found again.
INLINE u64 undecided_bits(int size) { return (~(u64)0 >> (65 - 8 * size)) - 2; }

// A region of outputs has a byte of scratch memory, which is this if any of them is undecided. It needs no clearing,
// since a mark that is there by chance only makes `settle` look.
#define MARK 0xa7
