// A CUDA driver with one GPU, of the version DRIVER and the architecture ARCHITECTURE. It loads any image,
// and fails at the first launch.

#include <stdlib.h>
#include <string.h>

enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, NOT_SUPPORTED = 801 };

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int* version) { return *version = DRIVER, 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGet(int* device, int index) { return *device = index, 0; }
int cuDeviceGetName(char* name, int room, int device) { return strcpy(name, "Mock"), 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { return *bytes = 1 << 30, 0; }
int cuDeviceGetAttribute(int* value, int which, int device) {
    *value = which == CAPABILITY_MAJOR ? ARCHITECTURE / 10 : which == CAPABILITY_MINOR ? ARCHITECTURE % 10 : 1;
    return 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) { return 0; }
int cuCtxGetCurrent(void** context) { return *context = NULL, 0; }
int cuCtxPushCurrent_v2(void* context) { return 0; }
int cuCtxPopCurrent_v2(void** context) { return 0; }
int cuCtxSynchronize(void) { return 0; }
int cuStreamIsCapturing(void* stream, int* status) { return *status = 0, 0; }
int cuStreamSynchronize(void* stream) { return 0; }

int cuMemAlloc_v2(void** memory, size_t bytes) { return *memory = malloc(bytes), 0; }
int cuMemHostAlloc(void** memory, size_t bytes, unsigned flags) { return *memory = malloc(bytes), 0; }
int cuMemFree_v2(void* memory) { return free(memory), 0; }
int cuMemFreeHost(void* memory) { return free(memory), 0; }
int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, void* stream) { return memset(to, byte, bytes), 0; }

int cuModuleLoadData(void** module, const void* image) { return 0; }
int cuModuleGetFunction(void** function, void* module, const char* name) { return 0; }
int cuLaunchKernel() { return NOT_SUPPORTED; }
int cuLaunchKernelEx() { return NOT_SUPPORTED; }
