// The twin of superaccumulator.rs in truesum-exact. The planes lie one after another.

#define NO_PLANE 0xffffffffu

// Which planes some elements need. The host's side is in src/exact/planes.rs.
typedef struct {
    // The complements of the first row whose key is out of range, and of the first fault, which is eight times its
    // output's index plus its kind.
    u64 bad_key, first_fault;
    u32 planes, padding;
    u32 slot_of[SLOTS], plane_of[SLOTS], is_needed[SLOTS];
} Layout;

typedef char layout_matches_the_host[sizeof(Layout) == LAYOUT_BYTES ? 1 : -1];

#define LAYOUT ((GLOBAL Layout*)(scratch + job->layout))

// The outputs that the words hold now. There may be none, since the host queues the passes that any data could need.
typedef struct {
    GLOBAL Layout* layout;
    GLOBAL u64* words;
    u64 first, outputs;
    // A few words are cached several times, so that threads seldom add to one at once.
    u32 planes, copies;
} Pass;

INLINE Pass pass_of(const ExactJob* job, GLOBAL u8* scratch) {
    u32 planes = LAYOUT->planes;
    u64 span = job->room / max(planes, 1u), first = lesser(job->pass * span, job->outputs), outputs = lesser(span, job->outputs - first);
    u32 copies = 32;
    while (copies > 1 && copies * outputs * planes > CACHE) copies /= 2;
    Pass pass = {LAYOUT, (GLOBAL u64*)(scratch + job->words), first, outputs, planes, copies};
    return pass;
}

#define WORD(pass, plane, output) (pass).words[(plane) * (pass).outputs + (output)]

// Many additions to one word of global memory would queue. So a block caches words in local memory: the first word to
// ask for a line keeps it, and those that are asked for most are the likeliest to be first.
typedef struct {
    // Each line's word, plus one, and the two halves of what it is owed.
    u32 owner[CACHE], low[CACHE], high[CACHE];
} Cache;

INLINE void add_word(Pass pass, LOCAL Cache* cache, u32 plane, u64 output, u64 amount) {
    if (amount == 0 || plane == NO_PLANE) return;
    u64 word = plane * pass.outputs + output;
    u32 line = ((u32)word * pass.copies + (THREAD_ID & (pass.copies - 1))) % CACHE, owner = cache->owner[line];
    if (owner == 0 && word < 0xffffffffu) {
        owner = atomic_cas_u32(cache->owner + line, 0, (u32)word + 1);
        if (owner == 0) owner = (u32)word + 1;
    }
    if (owner != word + 1) {
        atomic_add_u64(pass.words + word, amount);
        return;
    }
    // Local memory adds 32 bits far faster than 64.
    u32 before = atomic_add_u32(cache->low + line, (u32)amount), high = (u32)(amount >> 32) + (before + (u32)amount < before);
    if (high != 0) atomic_add_u32(cache->high + line, high);
}

INLINE void add_element(const ExactJob* job, LOCAL Cache* cache, Pass pass, u64 output, u64 x, u64 y) {
    // The count is the first plane.
    if (job->has_count) add_word(pass, cache, 0, output, 1);
    EACH_SUM(sum) {
        Term term = term_of_sum(job, sum, x, y);
        u32 slot = slot_of(sum, term);
        if (term.is_special) term.low = term.digits = 1, term.is_negative = false;
        ROLLED for (u32 digit = 0; digit < term.digits; digit++) {
            u64 amount = digit_of(term, digit);
            add_word(pass, cache, pass.layout->plane_of[slot + DIGIT * digit], output, term.is_negative ? 0 - amount : amount);
        }
    }
}
