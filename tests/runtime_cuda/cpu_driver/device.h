/* What a kernel sees of CUDA, on the CPU. Each thread of a block is a fibre; see blocks.cpp. */
#pragma once
#include <algorithm>
#include <cstdint>
#include <functional>

#define __global__
#define __device__
#define __shared__ static /* blocks run one after another */

struct dim3 {
    uint32_t x, y, z;
};
struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

/* False if threads wait for ever, as at a barrier that some never reach. */
bool run_grid(dim3 grid, dim3 block, const std::function<void()> &kernel);

void __syncthreads();
uint32_t __ballot_sync(uint32_t lanes, bool vote);
int32_t __shfl_sync(uint32_t lanes, int32_t value, int source);
int32_t __shfl_xor_sync(uint32_t lanes, int32_t value, int distance);

using std::max;
inline void __threadfence() {}
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline uint4 __ldg(const uint4 *address) { return *address; }

inline uint32_t __vmaxu2(uint32_t first, uint32_t second)
{
    return max(first >> 16, second >> 16) << 16 | max(first & 0xffff, second & 0xffff);
}

/* Fibres switch only at barriers, so every operation is atomic. */
inline uint32_t atomicExch(uint32_t *at, uint32_t value)
{
    std::swap(*at, value);
    return value;
}
inline uint32_t atomicAdd(uint32_t *at, uint32_t value) { return atomicExch(at, *at + value); }
inline uint32_t atomicInc(uint32_t *at, uint32_t top) { return atomicExch(at, *at >= top ? 0 : *at + 1); }
template <class Number> void atomicMax(Number *at, Number value) { *at = max(*at, value); }
