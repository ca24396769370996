// The shared kernel dialect, in CUDA's words. opencl.h defines the same names.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ __launch_bounds__(BLOCK_SIZE) void
// A kernel whose registers are limited so that this many blocks fit on a multiprocessor.
#define RESIDENT_KERNEL(blocks) extern "C" __global__ __launch_bounds__(BLOCK_SIZE, blocks) void
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define UNROLL_BY_FOUR _Pragma("unroll 4")
#define ROLLED _Pragma("unroll 1")

#define THREAD_ID ((u32)threadIdx.x)
#define BLOCK_ID ((u32)blockIdx.x)
#define BARRIER() __syncthreads()
// Also orders what the block wrote to global memory.
#define FULL_BARRIER() __syncthreads()
// The same for this many threads: a block, or on CUDA alone a warp.
#define BARRIER_OF(threads) (threads < BLOCK_SIZE ? __syncwarp() : __syncthreads())

// What this thread wrote so far reaches other blocks before what it writes next.
#define FENCE() __threadfence()

// A kernel that is launched to overlap the one before it starts once that allows it, and then waits for it to end.
#if __CUDA_ARCH__ >= 900
#define ALLOW_NEXT_KERNEL() asm volatile("griddepcontrol.launch_dependents;")
#define AWAIT_EARLIER_KERNEL() asm volatile("griddepcontrol.wait;" ::: "memory")
#else
#define ALLOW_NEXT_KERNEL()
#define AWAIT_EARLIER_KERNEL()
#endif

// Threads that exchange registers with no barrier. Where it is 1, shuffle_down does not exist.
#define WARP_SIZE 32
INLINE u64 shuffle_down(u64 word, u32 distance) { return __shfl_down_sync(~0u, word, distance); }

INLINE float f32_from_bits(u32 bits) { return __uint_as_float(bits); }
INLINE u32 f32_to_bits(float x) { return __float_as_uint(x); }
INLINE double f64_from_bits(u64 bits) { return __longlong_as_double((i64)bits); }
INLINE u64 f64_to_bits(double x) { return (u64)__double_as_longlong(x); }
INLINE float f16_from_bits(u16 bits) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

// Whether one instruction rounds an f64 to each 16-bit format.
#define ROUNDS_TO_HALVES (__CUDA_ARCH__ >= 900)
#if ROUNDS_TO_HALVES
INLINE u16 f16_bits_nearest(double x) {
    u16 bits;
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(x));
    return bits;
}
INLINE u16 bf16_bits_nearest(double x) {
    u16 bits;
    asm("cvt.rn.bf16.f64 %0, %1;" : "=h"(bits) : "d"(x));
    return bits;
}
#endif

// Whether the tensor cores multiply f64. PTX defines that as fused multiply-adds, rounded to nearest.
#define HAS_F64_MMA (__CUDA_ARCH__ >= 800)
#if HAS_F64_MMA
// The warp adds a product of 16 by 8 and 8 by 8 elements to its sums. With g = lane / 4 and t = lane % 4, a thread gives two elements each
// of rows g and g + 8 and of column g, and has the sums of those rows in columns 2 t and 2 t + 1.
template <typename Element>
INLINE void multiply_patch(double* upper_sums, double* lower_sums, const Element* upper, const Element* lower, const Element* column) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+d"(upper_sums[0]), "+d"(upper_sums[1]), "+d"(lower_sums[0]), "+d"(lower_sums[1])
        : "d"((double)upper[0]), "d"((double)lower[0]), "d"((double)upper[1]), "d"((double)lower[1]), "d"((double)column[0]), "d"((double)column[1]));
#else
    UNROLL for (int quarter = 0; quarter < 4; quarter++) {
        double* sums = quarter % 2 ? lower_sums : upper_sums;
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums[0]), "+d"(sums[1])
            : "d"((double)(quarter % 2 ? lower : upper)[quarter / 2]), "d"((double)column[quarter / 2]));
    }
#endif
}
#endif

// On each 16-bit half of a word.
INLINE u32 max_of_halves(u32 a, u32 b) { return __vmaxu2(a, b); }
INLINE u32 min_of_halves(u32 a, u32 b) { return __vminu2(a, b); }

INLINE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
INLINE u32 multiply_high_u32(u32 a, u32 b) { return __umulhi(a, b); }
INLINE u32 leading_zeros(u64 bits) { return __clzll((i64)bits); }
INLINE u32 count_ones(u32 bits) { return __popc(bits); }

// Adds to a total that the block shares, once for each warp where it can. Every thread must call it.
INLINE void add_together(u32* total, u32 amount) {
    UNROLL for (int distance = 16; distance > 0; distance /= 2) amount += __shfl_xor_sync(~0u, amount, distance);
    if (THREAD_ID % 32 == 0) atomicAdd(total, amount);
}

// On local or global memory. Each returns what was there.
#define atomic_add_u32(total, amount) atomicAdd(total, (u32)(amount))
#define atomic_add_u64(total, amount) atomicAdd(total, (u64)(amount))
#define atomic_max_u32(place, word) atomicMax(place, (u32)(word))
#define atomic_or_u32(place, bits) atomicOr(place, (u32)(bits))
#define atomic_cas_u32(place, expected, word) atomicCAS(place, (u32)(expected), (u32)(word))
#define atomic_cas_u64(place, expected, word) atomicCAS(place, (u64)(expected), (u64)(word))
#define atomic_swap_u32(place, word) atomicExch(place, (u32)(word))

// Aligned loads of memory that no thread of this launch writes. It is constant for the whole launch, unless that overlaps the
// one before.
#ifdef OVERLAPS
#define LOAD(type, from) (*(const type*)(from))
#else
#define LOAD(type, from) __ldg((const type*)(from))
#endif
// Keeps the compiler from working out a loop's addresses ahead of it, which takes registers.
#define HIDE_ADDRESS(at)         \
    asm volatile("" : "+l"(at)); \
    __builtin_assume(__isGlobal(at))
INLINE void load_16_bytes(const u8* from, u32* words) {
    uint4 v = LOAD(uint4, from);
    words[0] = v.x, words[1] = v.y, words[2] = v.z, words[3] = v.w;
}
INLINE void load_8_bytes(const u8* from, u32* words) {
    uint2 v = LOAD(uint2, from);
    words[0] = v.x, words[1] = v.y;
}
INLINE void store_16_bytes(u8* to, const u32* words) { *(uint4*)to = make_uint4(words[0], words[1], words[2], words[3]); }
