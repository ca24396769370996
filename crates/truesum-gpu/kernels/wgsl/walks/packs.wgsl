// Aligned runs of values, sixteen bytes at a time. A second array, if there is one, is the values again.

@group(0) @binding(4) var<storage, read> values: array<vec4<u32>>;

const WIDTH = 16u / INPUT_SIZE;

fn load(at: Offsets) -> vec4<u32> { return values[u32(at.x) / 16]; }

fn take_element(words: U64, offset: u32, position: u32) {
    let x = element_in(words, offset, INPUT);
    consider(x, select(U64(), x, SECOND_SIZE > 0), position + offset / INPUT_SIZE);
}

fn take_word(word: u32, offset: u32, position: u32) {
    take_element(U64(word, 0), offset, position);
    if INPUT_SIZE == 1 { take_element(U64(word, 0), offset + 1, position); }
    if INPUT_SIZE <= 2 { take_element(U64(word, 0), offset + 2, position); }
    if INPUT_SIZE == 1 { take_element(U64(word, 0), offset + 3, position); }
}

fn take(pack: vec4<u32>, position: u32) {
    if INPUT_SIZE == 8 {
        take_element(pack.xy, 0, position);
        take_element(pack.zw, 8, position);
        return;
    }
    take_word(pack.x, 0, position);
    take_word(pack.y, 4, position);
    take_word(pack.z, 8, position);
    take_word(pack.w, 12, position);
}

// The last pack, which the positions do not fill.
fn take_part(pack: vec4<u32>, position: u32) {
    for (var offset = 0u; offset < (job.positions - position) * INPUT_SIZE; offset += INPUT.size) {
        take_element(U64(pack[offset / 4], pack.y), offset, position);
    }
}
