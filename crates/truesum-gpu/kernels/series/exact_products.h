// The same for a product, to which elements are only ever added. It has no second try, so it has more limbs from the start.

#define SCAN_LIMBS 16

typedef Product Exact;

INLINE void open_exact(ExactJob* job, Exact* exact) {
    job->limbs = SCAN_LIMBS;
    open_product(job, exact);
}

INLINE void take_exactly(const ExactJob* job, Exact* exact, u64 lane, int sign) { multiply_by_lane(job, exact, lane); }

INLINE void keep_exact(const ExactJob* job, GLOBAL Exact* to, const Exact* exact) { *to = *exact; }

INLINE void merge_exact(const ExactJob* job, Exact* exact, const GLOBAL Exact* other, int sign) {
    Product more = *other;
    scale_by(job, exact, more.mantissa, job->limbs, more.exponent, more.flags);
}

INLINE u32 store_exact(ExactJob* job, GLOBAL u8* to, const Exact* exact) { return store_product(job, to, exact); }
