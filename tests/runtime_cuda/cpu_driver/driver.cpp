/* libcuda on the CPU: as much of the driver API as PyCUDA needs to run the kernels' own source.
 *
 * As on a GPU, a stream's work happens later, here when it is waited for; copies must stay inside
 * an allocation; new memory holds rubbish; and after a fault the context refuses everything.
 * The variable CPU_DRIVER_FAULT asks for a fault: no-gpu, no-memory, wrong, or a file's name.
 * While that file exists, kernels fail. */
#include <cuda.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "device.h"
#include "recall.cu"

struct CUctx_st {
    CUresult fault = CUDA_SUCCESS;
    std::map<uintptr_t, size_t> device, pinned;
};
struct CUstream_st {
    std::vector<std::function<CUresult()>> waiting;
};

namespace {

constexpr size_t PAGE = 4096, ALIGNMENT = 256;
thread_local std::vector<CUcontext> contexts;
std::mutex one_grid_at_a_time;

struct arguments {
    const anrad_network *const *networks;
    const uint32_t *words;
    uint32_t count, origin;
    uint16_t *scores;
    uint32_t *scratch;
};

std::string fault() { return getenv("CPU_DRIVER_FAULT") ?: ""; }

CUresult state() { return contexts.empty() ? CUDA_ERROR_INVALID_CONTEXT : contexts.back()->fault; }

#define NEED_CONTEXT \
    if (state())     \
    return state()

size_t rounded(size_t size, size_t step) { return (size + step - 1) / step * step; }

/* It ends at a page that cannot be touched. */
uintptr_t allocate(std::map<uintptr_t, size_t> &blocks, size_t size)
{
    const size_t room = rounded(size, PAGE);
    char *pages = (char *)mmap(0, room + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 0xA5, room);
    mprotect(pages + room, PAGE, PROT_NONE);
    const uintptr_t start = (uintptr_t)pages + room - rounded(size, ALIGNMENT);
    blocks[start] = size;
    return start;
}

bool holds(const std::map<uintptr_t, size_t> &blocks, uintptr_t start, size_t size)
{
    auto after = blocks.upper_bound(start);
    return after != blocks.begin() && (--after, start + size <= after->first + after->second);
}

CUresult copy_later(void *to, const void *from, size_t size, bool is_upload, CUstream stream)
{
    NEED_CONTEXT;
    if (!stream || !holds(contexts.back()->device, (uintptr_t)(is_upload ? to : from), size) ||
        !holds(contexts.back()->pinned, (uintptr_t)(is_upload ? from : to), size))
        return CUDA_ERROR_INVALID_VALUE;
    stream->waiting.push_back([=] { return memcpy(to, from, size), CUDA_SUCCESS; });
    return CUDA_SUCCESS;
}

CUresult launch(CUfunction function, dim3 grid, dim3 block, arguments a)
{
    const std::lock_guard<std::mutex> lock(one_grid_at_a_time);
    const auto kernel = [&] {
        if (function == (CUfunction)recall_few)
            recall_few(a.networks, a.words, a.count, a.origin, a.scores, a.scratch);
        else
            recall_many(a.networks, a.words, a.count, a.origin, a.scores);
    };
    if (!access(fault().c_str(), F_OK) || !run_grid(grid, block, kernel))
        return CUDA_ERROR_LAUNCH_FAILED;
    a.scores[a.count - 1] ^= fault() == "wrong";
    return CUDA_SUCCESS;
}

} // namespace

CUresult cuInit(unsigned) { return fault() == "no-gpu" ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int) { return *device = 0, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int, CUdevice) { return strcpy(name, "CPU harness"), CUDA_SUCCESS; }

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice)
{
    return *major = 7, *minor = 5, CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    return *text = error == CUDA_ERROR_NO_DEVICE ? "no device" : "a fault", CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *made, CUctxCreateParams *, unsigned, CUdevice)
{
    return cuCtxPushCurrent(*made = new CUctx_st);
}

CUresult cuCtxPushCurrent(CUcontext context) { return contexts.push_back(context), state(); }

CUresult cuCtxPopCurrent(CUcontext *popped)
{
    NEED_CONTEXT;
    return *popped = contexts.back(), contexts.pop_back(), CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext context)
{
    for (const auto &blocks : {context->device, context->pinned})
        for (const auto &[start, size] : blocks)
            munmap((void *)(start / PAGE * PAGE), rounded(size, PAGE) + PAGE);
    contexts.erase(std::remove(contexts.begin(), contexts.end(), context), contexts.end());
    return delete context, CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned, CUjit_option *, void **)
{
    NEED_CONTEXT;
    *module = (CUmodule)image;
    return memcmp(image, "\177ELF", 4) ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *name)
{
    *function = !strcmp(name, "recall_few")    ? (CUfunction)recall_few
                : !strcmp(name, "recall_many") ? (CUfunction)recall_many
                                               : nullptr;
    return *function ? state() : CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncSetBlockShape(CUfunction, int, int, int) { return state(); }

CUresult cuMemAlloc(CUdeviceptr *start, size_t size)
{
    NEED_CONTEXT;
    if (fault() == "no-memory")
        return CUDA_ERROR_OUT_OF_MEMORY;
    return *start = allocate(contexts.back()->device, size), CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **start, size_t size, unsigned)
{
    NEED_CONTEXT;
    return *start = (void *)allocate(contexts.back()->pinned, size), CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
    NEED_CONTEXT;
    if (!holds(contexts.back()->device, to, size))
        return CUDA_ERROR_INVALID_VALUE;
    return memcpy((void *)to, from, size), CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return copy_later((void *)to, from, size, true, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return copy_later(to, (void *)from, size, false, stream);
}

CUresult cuStreamCreate(CUstream *stream, unsigned) { return *stream = new CUstream_st, state(); }

CUresult cuStreamSynchronize(CUstream stream)
{
    for (const auto &work : stream->waiting)
        if (!state())
            contexts.back()->fault = work();
    return stream->waiting.clear(), state();
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned, CUstream stream, void **, void **extra)
{
    NEED_CONTEXT;
    const size_t size = function == (CUfunction)recall_few ? sizeof(arguments) : offsetof(arguments, scratch);
    const bool fits = gx && gy && gz && gy < 65536 && gz < 65536 && bx * by * bz - 1 < 1024;
    if (!fits || !stream || extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER || *(size_t *)extra[3] != size)
        return CUDA_ERROR_INVALID_VALUE;
    arguments given = {};
    memcpy(&given, extra[1], size);
    stream->waiting.push_back([=] { return launch(function, {gx, gy, gz}, {bx, by, bz}, given); });
    return CUDA_SUCCESS;
}
