// CUB's ordinary sum of 1 GiB, timed as `truesum bench` times: the median of 21 calls, each waited for.
// Its temporary storage is allocated outside the timing. Prints JSON.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cub/cub.cuh>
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

template <class T> void measure(const char* data, double decades, const char* after) {
    const size_t bytes = 1 << 30, len = bytes / sizeof(T);
    T *values, *sum;
    void* storage;
    size_t storage_bytes;
    check(cudaMalloc(&values, bytes));
    check(cudaMalloc(&sum, sizeof(T)));
    fill<<<1024, 256>>>(values, len, decades);
    check(cub::DeviceReduce::Sum(nullptr, storage_bytes, values, sum, len));
    check(cudaMalloc(&storage, storage_bytes));

    std::vector<double> seconds;
    for (int run = 0; run <= 21; run++) {
        auto start = std::chrono::steady_clock::now();
        check(cub::DeviceReduce::Sum(storage, storage_bytes, values, sum, len));
        check(cudaStreamSynchronize(0));
        if (run > 0) seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(seconds.begin(), seconds.end());
    std::printf("{\"dtype\": \"f%zu\", \"data\": \"%s\", \"GB/s\": %.1f}%s", 8 * sizeof(T), data, bytes / seconds[10] / 1e9, after);
    check(cudaFree(values));
}

int main() {
    std::printf("[");
    measure<float>("normal", 0, ",");
    measure<float>("wide", 30, ",");
    measure<double>("normal", 0, ",");
    measure<double>("wide", 30, "]\n");
}
