// The twin of block_sums.h. The kernel also declares `totals`, atomic words of which two make each total.

const SUM_WORDS = 19u;
const SUM_COPIES = 16u;

var<workgroup> sums: array<atomic<u32>, SUMS * SUM_WORDS * SUM_COPIES>;

fn clear_sums(thread: u32) {
    for (var at = thread; at < SUMS * SUM_WORDS * SUM_COPIES; at += THREADS) { atomicStore(&sums[at], 0u); }
}

fn add_term(thread: u32, sum: u32, term: f32) {
    let rest = bitcast<u32>(term) & 0x7fffffff;
    let place = max(rest >> 23, 1u) - 1;
    let mantissa = rest - (place << 23);
    let sign = select(~0u, 1u, rest == bitcast<u32>(term));
    let own = sum * SUM_WORDS * SUM_COPIES + thread % SUM_COPIES;
    if rest >= 0x7f800000 {
        atomicAdd(&sums[own + (SUM_WORDS - 1) * SUM_COPIES], 1u);
    } else if rest != 0 {
        let first = own + place / 16 * SUM_COPIES;
        let high = mantissa >> (16 - place % 16);
        atomicAdd(&sums[first], sign * ((mantissa << (place % 16)) & 0xffff));
        atomicAdd(&sums[first + SUM_COPIES], sign * (high & 0xffff));
        atomicAdd(&sums[first + 2 * SUM_COPIES], sign * (high >> 16));
    }
}

// Adds a 64-bit amount, given as its two words, to the total with this index.
fn add_to_total(index: u32, low: u32, high: u32) {
    let carried = high + u32(atomicAdd(&totals[2 * index], low) > ~low);
    if carried != 0 { atomicAdd(&totals[2 * index + 1], carried); }
}

fn flush_sums(thread: u32, first_total: u32) {
    for (var word = thread; word < SUMS * SUM_WORDS; word += THREADS) {
        var total = 0u;
        for (var copy = 0u; copy < SUM_COPIES; copy++) {
            total += atomicLoad(&sums[word * SUM_COPIES + (copy + word) % SUM_COPIES]);
        }
        if total != 0 { add_to_total(first_total + word, total, u32(i32(total) >> 31)); }
    }
}
