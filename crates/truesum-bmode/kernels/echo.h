// Reads a real element of any type, or one part of a complex one.

INLINE Real load_part(const GLOBAL u8* from) {
#if IS_BFLOAT
    return f32_from_bits((u32)LOAD(u16, from) << 16);
#elif IS_FLOAT && PART_SIZE == 2
    return f16_from_bits(LOAD(u16, from));
#elif IS_FLOAT
    return PART_SIZE == 4 ? (Real)LOAD(float, from) : (Real)LOAD(double, from);
#elif IS_SIGNED
    if (PART_SIZE == 8) return (Real)(double)LOAD(i64, from);
    return (Real)(PART_SIZE == 4 ? LOAD(i32, from) : PART_SIZE == 2 ? LOAD(i16, from) : LOAD(i8, from));
#else
    if (PART_SIZE == 8) return (Real)(double)LOAD(u64, from);
    return (Real)(PART_SIZE == 4 ? LOAD(u32, from) : PART_SIZE == 2 ? LOAD(u16, from) : LOAD(u8, from));
#endif
}
