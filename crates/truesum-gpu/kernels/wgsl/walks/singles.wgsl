// Any strides, a second array and a mask, one element at a time. An absent array is never read.

@group(0) @binding(4) var<storage, read> values: array<u32>;
@group(0) @binding(5) var<storage, read> seconds: array<u32>;
@group(0) @binding(6) var<storage, read> mask: array<u32>;

const WIDTH = 1u;

struct Single {
    x: U64,
    y: U64,
    unmasked: bool,
}

fn load(offsets: Offsets) -> Single {
    let at = vec4<u32>(offsets);
    var x = U64(values[at.x / 4], 0);
    var y = U64();
    var unmasked = true;
    if INPUT_SIZE == 8 { x.y = values[at.x / 4 + 1]; }
    if SECOND_SIZE > 0 { y.x = seconds[at.y / 4]; }
    if SECOND_SIZE == 8 { y.y = seconds[at.y / 4 + 1]; }
    if HAS_MASK == 1 { unmasked = extractBits(mask[at.z / 4], 8 * (at.z & 3), 8) != 0; }
    return Single(element_in(x, at.x, INPUT), element_in(y, at.y, SECOND), unmasked);
}

fn take(single: Single, position: u32) {
    if single.unmasked { consider(single.x, single.y, position); }
}

fn take_part(single: Single, position: u32) {}
