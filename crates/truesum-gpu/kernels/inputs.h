// The elements of an estimate's inputs.

// Whether the second array is read for each element. A maximum is read once for each output.
#define PAIRED (SECOND_SIZE > 0 && !HAS_MAXIMUM)
// Whether the elements of a norm are scaled, so that their squares stay in range.
#define SCALED (HAS_ROOT && !MOMENTS && INPUT_KIND == KIND_FLOAT && INPUT_SIZE == 8)
#define MASKED (HAS_MASK || SKIP_NAN)

#define INPUT INPUT_KIND, INPUT_SIZE
#define SECOND SECOND_KIND, SECOND_SIZE

// Whether the mask and skip_nan let an element in.
INLINE bool is_kept(Inputs inputs, i64 mask_offset, Bits x, Bits y) {
    if (SKIP_NAN && (is_nan(x, INPUT) || (PAIRED && is_nan(y, SECOND)))) return false;
    return !HAS_MASK || LOAD(u8, inputs.mask + mask_offset) != 0;
}

// Loads the element at these offsets, and says whether it is kept.
INLINE bool load_element(Inputs inputs, Offsets at, Bits* x, Bits* y) {
    *x = (Bits)load_bits(inputs.values + at.values, INPUT_SIZE);
    *y = SECOND_SIZE ? (Bits)load_bits(inputs.second + at.second, SECOND_SIZE) : 0;
    return is_kept(inputs, at.mask, *x, *y);
}
