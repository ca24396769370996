// CUB's ordinary sum of 1 GiB, timed as truesum's is: the median of 9 samples, each of 20 queued calls and one wait.
// Its temporary storage is allocated outside the timing. It adds f16 and bf16 in f32. Prints JSON.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cub/cub.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <curand_kernel.h>
#include <vector>

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

template <class T> __global__ void fill(T* values, size_t len, double decades) {
    size_t thread = blockIdx.x * blockDim.x + threadIdx.x;
    curandStatePhilox4_32_10_t random;
    curand_init(1, thread, 0, &random);
    for (size_t at = thread; at < len; at += gridDim.x * blockDim.x) {
        values[at] = curand_normal_double(&random) * exp10(decades * (2 * curand_uniform_double(&random) - 1));
    }
}

template <class Sum> struct Plus {
    template <class A, class B> __device__ Sum operator()(A a, B b) const { return Sum(a) + Sum(b); }
};

template <class T, class Sum> void measure(const char* name, double decades, const char* after) {
    const size_t bytes = 1 << 30, len = bytes / sizeof(T);
    T* values;
    Sum* sum;
    void* storage = nullptr;
    size_t storage_bytes;
    check(cudaMalloc(&values, bytes));
    check(cudaMalloc(&sum, sizeof(Sum)));
    fill<<<1024, 256>>>(values, len, decades);
    auto reduce = [&] {
        if constexpr (sizeof(T) == sizeof(Sum)) check(cub::DeviceReduce::Sum(storage, storage_bytes, values, sum, len));
        else check(cub::DeviceReduce::Reduce(storage, storage_bytes, values, sum, len, Plus<Sum>(), Sum(0)));
    };
    reduce();
    check(cudaMalloc(&storage, storage_bytes));

    std::vector<double> seconds;
    for (int sample = 0; sample <= 9; sample++) {
        auto start = std::chrono::steady_clock::now();
        for (int call = 0; call < 20; call++) reduce();
        check(cudaStreamSynchronize(0));
        if (sample > 0) seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / 20);
    }
    std::sort(seconds.begin(), seconds.end());
    std::printf("\"%s\": %g%s", name, seconds[4], after);
    check(cudaFree(values));
}

int main() {
    std::printf("{");
    measure<float, float>("float32 normal", 0, ",");
    measure<float, float>("float32 wide", 30, ",");
    measure<double, double>("float64 normal", 0, ",");
    measure<double, double>("float64 wide", 30, ",");
    measure<__half, float>("float16 normal", 0, ",");
    measure<__nv_bfloat16, float>("bfloat16 normal", 0, "}\n");
}
