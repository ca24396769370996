// The shared kernel dialect, in OpenCL's words. cuda.h defines the same names.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL FP_CONTRACT OFF

typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;

#define KERNEL __kernel __attribute__((reqd_work_group_size(BLOCK_SIZE, 1, 1))) void
#define RESIDENT_KERNEL(blocks) KERNEL
#define INLINE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define ROLLED _Pragma("unroll 1")
// On a CPU, unrolling gains little and makes compiling several times slower.
#if SOFTWARE
#define UNROLL ROLLED
#define UNROLL_BY_FOUR ROLLED
#else
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_FOUR _Pragma("unroll 4")
#endif

#define THREAD_ID ((u32)get_local_id(0))
#define BLOCK_ID ((u32)get_group_id(0))
// If a branch is the next instruction after a barrier, PoCL 3.1 sends every thread the way that the first one goes.
// Optimising can leave any branch there, so on a CPU a store that cannot be removed comes between.
#if SOFTWARE
#define BARRIER_ON(memory) do { barrier(memory); volatile int after_barrier = 0; } while (0)
#else
#define BARRIER_ON(memory) barrier(memory)
#endif
#define BARRIER() BARRIER_ON(CLK_LOCAL_MEM_FENCE)
#define FULL_BARRIER() BARRIER_ON(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define BARRIER_OF(threads) FULL_BARRIER()
#define FENCE() mem_fence(CLK_GLOBAL_MEM_FENCE)
#define ALLOW_NEXT_KERNEL()
#define AWAIT_EARLIER_KERNEL()

#define WARP_SIZE 1
#define ROUNDS_TO_HALVES 0
#define HAS_F64_MMA 0

INLINE float f32_from_bits(u32 bits) { return as_float(bits); }
INLINE u32 f32_to_bits(float x) { return as_uint(x); }
INLINE double f64_from_bits(u64 bits) { return as_double(bits); }
INLINE u64 f64_to_bits(double x) { return as_ulong(x); }
INLINE float f16_from_bits(u16 bits) { return vload_half(0, (const __private half*)&bits); }

INLINE u32 max_of_halves(u32 a, u32 b) { return as_uint(max(as_ushort2(a), as_ushort2(b))); }
INLINE u32 min_of_halves(u32 a, u32 b) { return as_uint(min(as_ushort2(a), as_ushort2(b))); }

INLINE u64 multiply_high(u64 a, u64 b) { return mul_hi(a, b); }
INLINE u32 multiply_high_u32(u32 a, u32 b) { return mul_hi(a, b); }
INLINE u32 leading_zeros(u64 bits) { return (u32)clz(bits); }
INLINE u32 count_ones(u32 bits) { return popcount(bits); }

INLINE void add_together(LOCAL u32* total, u32 amount) { atomic_add(total, amount); }

#define atomic_add_u32(total, amount) atomic_add(total, (u32)(amount))
#define atomic_add_u64(total, amount) atom_add(total, (u64)(amount))
#define atomic_max_u32(place, word) atomic_max(place, (u32)(word))
#define atomic_or_u32(place, bits) atomic_or(place, (u32)(bits))
#define atomic_cas_u32(place, expected, word) atomic_cmpxchg(place, (u32)(expected), (u32)(word))
#define atomic_cas_u64(place, expected, word) atom_cmpxchg(place, (u64)(expected), (u64)(word))
#define atomic_swap_u32(place, word) atomic_xchg(place, (u32)(word))

INLINE void load_16_bytes(const GLOBAL u8* from, u32* words) {
    uint4 v = *(const GLOBAL uint4*)from;
    words[0] = v.x, words[1] = v.y, words[2] = v.z, words[3] = v.w;
}
INLINE void load_8_bytes(const GLOBAL u8* from, u32* words) {
    uint2 v = *(const GLOBAL uint2*)from;
    words[0] = v.x, words[1] = v.y;
}
INLINE void store_16_bytes(GLOBAL u8* to, const u32* words) { *(GLOBAL uint4*)to = vload4(0, words); }
#define LOAD(type, from) (*(const GLOBAL type*)(from))
#define HIDE_ADDRESS(at)
