/* Runs a grid: blocks one by one, and each thread as a fibre that goes on until it must wait.
 * Launches take turns at running forwards and backwards, so that a missing barrier shows. */
#include <ucontext.h>

#include <cassert>
#include <vector>

#include "device.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr uint32_t WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 32 << 10;

struct barrier {
    uint32_t arrived, round;
};
struct warp {
    barrier meeting;
    int32_t offers[2][WARP]; /* by turns, so that one meeting serves an exchange */
};
struct fibre {
    ucontext_t context;
    barrier *awaited;
    uint32_t round;
    bool is_done;
};

ucontext_t scheduler;
fibre fibres[MOST_THREADS];
alignas(64) char stacks[MOST_THREADS][STACK_BYTES];
warp warps[MOST_THREADS / WARP];
barrier whole_block;
uint32_t threads, current;
const std::function<void()> *body;
bool is_backwards;

dim3 coordinates(uint32_t index, dim3 size)
{
    return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

void meet(barrier &place, uint32_t members)
{
    fibre &self = fibres[current];
    self.awaited = &place, self.round = place.round;
    if (++place.arrived == members)
        place = {0, place.round + 1};
    swapcontext(&self.context, &scheduler);
}

const int32_t *exchange(uint32_t lanes, int32_t value)
{
    assert(lanes == 0xffffffff);
    warp &self = warps[current / WARP];
    int32_t *offers = self.offers[self.meeting.round % 2];
    offers[current % WARP] = value;
    meet(self.meeting, WARP);
    return offers;
}

void start()
{
    (*body)();
    fibres[current].is_done = true;
}

bool run_block()
{
    whole_block = {};
    for (uint32_t t = 0; t < threads; t++) {
        warps[t / WARP].meeting = {};
        fibres[t].awaited = nullptr, fibres[t].is_done = false;
        ucontext_t &context = fibres[t].context;
        getcontext(&context);
        context.uc_stack = {stacks[t], 0, STACK_BYTES}, context.uc_link = &scheduler;
        makecontext(&context, start, 0);
    }
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (uint32_t turn = 0; turn < threads; turn++) {
            current = is_backwards ? threads - 1 - turn : turn;
            fibre &self = fibres[current];
            if (self.is_done || (self.awaited && self.awaited->round == self.round))
                continue;
            threadIdx = coordinates(current, blockDim), has_moved = true;
            swapcontext(&scheduler, &self.context);
        }
    }
    return std::all_of(fibres, fibres + threads, [](const fibre &self) { return self.is_done; });
}

} // namespace

bool run_grid(dim3 grid, dim3 block, const std::function<void()> &kernel)
{
    gridDim = grid, blockDim = block, body = &kernel, is_backwards = !is_backwards;
    threads = block.x * block.y * block.z;
    const uint32_t blocks = grid.x * grid.y * grid.z;
    for (uint32_t turn = 0; turn < blocks; turn++) {
        blockIdx = coordinates(is_backwards ? blocks - 1 - turn : turn, grid);
        if (!run_block())
            return false;
    }
    return true;
}

void __syncthreads() { meet(whole_block, threads); }

uint32_t __ballot_sync(uint32_t lanes, bool vote)
{
    const int32_t *votes = exchange(lanes, vote);
    uint32_t bits = 0;
    for (uint32_t lane = 0; lane < WARP; lane++)
        bits |= (uint32_t)votes[lane] << lane;
    return bits;
}

int32_t __shfl_sync(uint32_t lanes, int32_t value, int source) { return exchange(lanes, value)[source]; }

int32_t __shfl_xor_sync(uint32_t lanes, int32_t value, int distance)
{
    return __shfl_sync(lanes, value, (int)(current % WARP) ^ distance);
}
