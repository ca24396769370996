// A product, held to `job->limbs` limbs. The twin of product.rs in truesum-exact.

#define MOST_LIMBS 64

#define NEGATIVE 1
#define ZERO 2
#define UNBOUNDED 4
#define UNDEFINED 8
#define TRUNCATED 16

// The magnitude is at least `mantissa * 2^exponent`, where the mantissa is from a half to one. Each truncation loses less
// than two of its last places, relatively.
typedef struct {
    i64 exponent;
    u32 flags, mantissa[MOST_LIMBS + 1];
} Product;

// Multiplies by a mantissa of `len` limbs.
INLINE void scale_by(const ExactJob* job, Product* product, const u32* factor, u32 len, i64 exponent, u32 flags) {
    u32 whole[2 * MOST_LIMBS];
    EACH_LIMB(at) whole[at] = 0;
    ROLLED for (u32 row = 0; row < len; row++) {
        u64 carried = 0;
        EACH_LIMB(at) {
            carried += (u64)product->mantissa[at] * factor[row] + whole[row + at];
            whole[row + at] = (u32)carried, carried >>= 32;
        }
        whole[row + job->limbs] = (u32)carried;
    }
    u32 shift = ~whole[len + job->limbs - 1] >> 31, dropped = whole[len - 1] << shift;
    ROLLED for (u32 at = 0; at + 1 < len; at++) dropped |= whole[at];
    EACH_LIMB(at) product->mantissa[at] = whole[len + at] << shift | (whole[len + at - 1] >> 31 & shift);
    product->exponent += exponent - shift;
    product->flags = (product->flags ^ (flags & NEGATIVE)) | (flags & ~NEGATIVE) | (dropped != 0 ? TRUNCATED : 0);
}

INLINE void open_product(const ExactJob* job, Product* product) {
    product->exponent = 1, product->flags = 0;
    EACH_LIMB(at) product->mantissa[at] = at + 1 == job->limbs ? 0x80000000u : 0;
}

INLINE void multiply_by_lane(const ExactJob* job, Product* product, u64 lane) {
    Number x = number_of_lane(lane, job->input);
    u32 flags = (x.is_negative ? NEGATIVE : 0) | (x.is_nan ? UNDEFINED : x.is_infinite ? UNBOUNDED : x.leading == 0 ? ZERO : 0);
    u32 factor[2] = {(u32)x.leading, (u32)(x.leading >> 32) | 0x80000000u};
    scale_by(job, product, factor, 2, x.top, flags);
}

// Stores the result and returns 0, or else a fault. Fewer than 2^54 truncations lose less than two limbs. So unless all the limbs
// between those and the leading two are full, the leading two are right.
INLINE u32 store_product(const ExactJob* job, GLOBAL u8* to, const Product* product) {
    u32 flags = product->flags, between = ~0u, rest = product->mantissa[0] | product->mantissa[1];
    ROLLED for (u32 at = 2; at + 2 < job->limbs; at++) between &= product->mantissa[at], rest |= product->mantissa[at];
    u64 leading = (u64)product->mantissa[job->limbs - 1] << 32 | product->mantissa[job->limbs - 2];
    int exponent = (int)min(max(product->exponent, (i64)-9999), (i64)9999) - 64;
    bool is_negative = flags & NEGATIVE, is_near = (flags & TRUNCATED) && between == ~0u;
    Number lower = number(is_negative, leading, exponent, rest != 0 || (flags & TRUNCATED));
    Number upper = leading == ~(u64)0 ? number(is_negative, 1, exponent + 64, true) : number(is_negative, leading + 1, exponent, true);
    if (flags & (ZERO | UNBOUNDED | UNDEFINED)) {
        bool is_nan = (flags & UNDEFINED) || ((flags & ZERO) && (flags & UNBOUNDED));
        lower = (flags & ZERO) && !is_nan ? number(is_negative && job->input.kind >= KIND_FLOAT, 0, 0, false) : special(is_negative, is_nan);
    } else if (is_near && job->output.kind >= KIND_FLOAT && float_bits(lower, job->output) != float_bits(upper, job->output)) {
        store_number(job, to, special(false, true));
        return FAULT_NEAR_A_TIE;
    }
    return store_number(job, to, lower) ? 0 : FAULT_OVERFLOW;
}
