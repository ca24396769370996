// Unsigned keys of an element's own size, in the order that `max` uses. They say nothing of NaNs.

#if INPUT_SIZE == 8
typedef u64 Key;
#else
typedef u32 Key;
#endif

#define KEY_BITS (8 * INPUT_SIZE)
#define KEY_SIGN ((Key)1 << (KEY_BITS - 1))
#define KEY_MASK (KEY_SIGN | (KEY_SIGN - 1))

INLINE Key ordered(Key bits) {
    if (INPUT_KIND <= KIND_UNSIGNED) return INPUT_KIND == KIND_BOOL ? bits != 0 : bits;
    return bits ^ (INPUT_KIND >= KIND_FLOAT && (bits & KEY_SIGN) ? KEY_MASK : KEY_SIGN);
}

INLINE Key unordered(Key key) {
    if (INPUT_KIND <= KIND_UNSIGNED) return key;
    return key ^ (INPUT_KIND >= KIND_FLOAT && !(key & KEY_SIGN) ? KEY_MASK : KEY_SIGN);
}

// An element, as a result. Only a float result can differ from the element's type.
INLINE u64 picked(Key bits) {
    if (INPUT_KIND == OUTPUT_KIND && INPUT_SIZE == OUTPUT_SIZE) return bits;
    Type input = {INPUT_KIND, INPUT_SIZE}, output = {OUTPUT_KIND, OUTPUT_SIZE};
    if (!is_long(input) || OUTPUT_SIZE == 8) return encoded(to_nearest_f64(bits, INPUT_KIND, INPUT_SIZE)).bits;
    return float_bits(number_of_lane(bits, input), output);
}
