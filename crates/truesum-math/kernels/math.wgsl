// The twins of `log2_f32` in src/lib.rs and of src/random.rs. WGSL's own log2, sin and cos are allowed
// errors far larger than these have.

// The whole number, and the rest.
fn log2_f32(x: f32) -> vec2<f32> {
    let whole = i32(bitcast<u32>(x) - 0x3f3504f3u) >> 23;
    let f = bitcast<f32>(bitcast<u32>(x) - (u32(whole) << 23)) - 1.0;
    let rest = fma(fma(fma(0.17063434, f, -0.2726979), f, 0.2972626), f, -0.35896185);
    return vec2(f32(whole), fma(fma(fma(rest, f, 0.48046502), f, -0.7213759), f, 1.4426997) * f);
}

fn high_word_of_product(a: u32, b: u32) -> u32 {
    let inner = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
    return (a >> 16) * (b >> 16) + (inner >> 16) + (((a & 0xffff) * (b >> 16) + (inner & 0xffff)) >> 16);
}

fn philox(seed: vec2<u32>, counter: vec4<u32>) -> vec4<u32> {
    var w = counter;
    var key = seed;
    for (var turn = 0; turn < 10; turn++) {
        let high = vec2(high_word_of_product(w.z, 0xcd9e8d57u), high_word_of_product(w.x, 0xd2511f53u)) ^ w.yw ^ key;
        w = vec4(high.x, w.z * 0xcd9e8d57u, high.y, w.x * 0xd2511f53u);
        key += vec2(0x9e3779b9u, 0xbb67ae85u);
    }
    return w;
}

fn uniform_of(word: u32) -> f32 { return f32(word >> 8) * 0x1p-24f; }

fn normals(radial: u32, angular: u32) -> vec2<f32> {
    let logarithm = log2_f32(1.0 - uniform_of(radial));
    let radius = sqrt(max((logarithm.x + logarithm.y) * -0x1.62e43p0f, 0.0));
    let angle = (uniform_of(angular) - 0.5) * 0x1.921fb6p1f;
    let square = vec2(angle * angle);
    var series = fma(-1.0 / vec2(39916800.0, 3628800.0), square, 1.0 / vec2(362880.0, 40320.0));
    series = fma(fma(series, square, -1.0 / vec2(5040.0, 720.0)), square, 1.0 / vec2(120.0, 24.0));
    series = fma(fma(series, square, -1.0 / vec2(6.0, 2.0)), square, vec2(1.0));
    return radius * series * vec2(angle, select(1.0, -1.0, (angular & 1) == 1));
}
