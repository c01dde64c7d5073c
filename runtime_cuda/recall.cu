/* Confabulation recall on a GPU (Chen et al., section VI), over the C runtime's own indexes.
 *
 * `recall_few` has the paper's mapping, which answers one frame soonest. `recall_many` gives each
 * frame a thread, and calls on the whole warp only to search a wide lexicon. */
#include "../runtime_c/detectors/confabulation/equations.h"

#define WARP 32
#define ALL_LANES 0xffffffffu
#define OCTET 8 /* weights in one load */

/* One upload holds the frames' positions, then their networks, then the tape from `origin` on. */
struct chunk {
    const anrad_network *const *networks;
    const uint32_t *words;
    uint32_t count;
    uint32_t origin;

    __device__ const anrad_network *network(uint32_t frame) const
    {
        return networks[words[count + frame]];
    }
    __device__ const uint16_t *row(uint32_t frame) const
    {
        return (const uint16_t *)(words + 2 * count) + (words[frame] - origin);
    }
};

/* One lexicon on one frame. */
struct trial {
    bool is_tested = false;
    bool needs_search = false; /* `highest` is then only one that is reached */
    int32_t observed = 0;
    int32_t highest = 0;
};

SHARED trial begin(const lexicon *lex, const uint16_t *row, fired_rows *fired)
{
    const int32_t symbol = symbol_for(lex, key_of(lex->tables.parts, lex->tables.part_count, row));
    if (symbol == UNTESTED)
        return {};
    if (symbol == UNSEEN && lex->has_prior)
        return {true, false, 0, 1};
    fire(lex, row, fired);
    const int32_t observed = excitation(lex, fired, symbol);
    if (lex->tables.references)
        return {true, false, observed, tabulated_highest(lex, row, observed)};
    return {true, true, observed, observed};
}

/* Raises `best` to the highest dense excitation of the octets from, from + step, and so on. */
SHARED int32_t sweep(const fired_rows *fired, uint32_t from, uint32_t to, uint32_t step, int32_t best)
{
    uint32_t pair = (uint32_t)best;
    for (uint32_t at = from; at < to; at += step) {
        /* No sum passes 15 bits, so one addition serves two symbols. */
        uint4 sums = {0, 0, 0, 0};
        for (uint32_t k = 0; k < fired->dense_count; k++) {
            const uint4 more = __ldg((const uint4 *)(fired->dense[k] + at));
            sums = {sums.x + more.x, sums.y + more.y, sums.z + more.z, sums.w + more.w};
        }
        pair = __vmaxu2(pair, __vmaxu2(__vmaxu2(sums.x, sums.y), __vmaxu2(sums.z, sums.w)));
    }
    return max((int32_t)(pair >> 16), (int32_t)(pair & 0xffff));
}

SHARED int32_t highest_in_warp(int32_t value)
{
    for (int distance = WARP / 2; distance; distance /= 2)
        value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

/* `members` threads, in whole warps, share a search. Returns the highest in this warp's share. */
SHARED int32_t search(const lexicon *lex, const fired_rows *fired, int32_t best, uint32_t member,
                      uint32_t members)
{
    const anrad_tables *tables = &lex->tables;
    if (lex->width <= NARROW)
        return highest_in_warp(sweep(fired, OCTET * member, lex->width, OCTET * members, best));
    /* Sparse rows first: their symbols tend to win, which rules out most tiles. */
    for (uint32_t k = 0; k < fired->sparse_count; k++) {
        const uint32_t *starts = tables->row_starts + fired->sparse[k];
        for (uint32_t link = starts[0] + member; link < starts[1]; link += members)
            best = max(best, excitation(lex, fired, tables->targets[link]));
    }
    best = highest_in_warp(best);
    for (uint32_t tile = member; tile < lex->width / LANES; tile += members)
        if (dense_excitation(fired, lex->width + tile) > best)
            best = sweep(fired, tile * LANES, (tile + 1) * LANES, OCTET, best);
    return highest_in_warp(best);
}

/* A block takes WARP frames, one for each x. Its warps, one for each y, take turns at lexicons. */
extern "C" __global__ void recall_many(const anrad_network *const *networks, const uint32_t *words,
                                       uint32_t count, uint32_t origin, uint16_t *scores)
{
    __shared__ uint32_t totals[WARP], tested[WARP];
    const chunk frames = {networks, words, count, origin};
    const uint32_t lane = threadIdx.x, first = blockIdx.x * WARP;
    if (threadIdx.y == 0)
        totals[lane] = tested[lane] = 0;
    __syncthreads();

    /* Lanes past the last frame test nothing, but help to search. */
    const bool has_frame = first + lane < count;
    const anrad_network *network = frames.network(has_frame ? first + lane : first);
    const uint16_t *row = frames.row(has_frame ? first + lane : first);
    const uint32_t lexicons = has_frame ? network->count : 0;
    uint32_t lane_total = 0, lane_tested = 0;
    for (uint32_t l = threadIdx.y; __ballot_sync(ALL_LANES, l < lexicons); l += blockDim.y) {
        fired_rows fired;
        trial tried = l < lexicons ? begin(&network->lexicons[l], row, &fired) : trial{};
        if (tried.needs_search && network->lexicons[l].width <= NARROW) {
            const uint32_t symbols = network->lexicons[l].tables.symbol_count;
            tried.highest = sweep(&fired, 0, symbols, OCTET, tried.highest);
            tried.needs_search = false;
        }
        for (uint32_t open = __ballot_sync(ALL_LANES, tried.needs_search); open; open &= open - 1) {
            const uint32_t owner = (uint32_t)__ffs((int)open) - 1;
            const lexicon *wide = &frames.network(first + owner)->lexicons[l];
            fire(wide, frames.row(first + owner), &fired);
            const int32_t reached = __shfl_sync(ALL_LANES, tried.highest, (int)owner);
            const int32_t highest = search(wide, &fired, reached, lane, WARP);
            if (lane == owner)
                tried.highest = highest;
        }
        lane_total += shortfall(tried.highest, tried.observed);
        lane_tested += tried.is_tested;
    }
    atomicAdd(&totals[lane], lane_total);
    atomicAdd(&tested[lane], lane_tested);
    __syncthreads();
    if (threadIdx.y == 0 && has_frame)
        scores[first + lane] = frame_score(totals[lane], tested[lane]);
}

/* The grid is lexicons x slices of a lexicon x frames. `scratch` has, for each frame, a count of
 * finished blocks and then each lexicon's score plus 1. It is all zeros before and after. */
extern "C" __global__ void recall_few(const anrad_network *const *networks, const uint32_t *words,
                                      uint32_t count, uint32_t origin, uint16_t *scores,
                                      uint32_t *scratch)
{
    __shared__ int32_t highest;
    __shared__ uint32_t total, tested;
    __shared__ bool is_last;
    const chunk frames = {networks, words, count, origin};
    const uint32_t frame = blockIdx.z, blocks = gridDim.x * gridDim.y;
    uint32_t *finished = scratch + frame * (gridDim.x + 1), *verdicts = finished + 1;
    if (threadIdx.x == 0)
        highest = 0, total = tested = 0;
    __syncthreads();

    const anrad_network *network = frames.network(frame);
    trial tried;
    if (blockIdx.x < network->count) {
        const lexicon *lex = &network->lexicons[blockIdx.x];
        const uint32_t member = blockIdx.y * blockDim.x + threadIdx.x;
        fired_rows fired;
        tried = begin(lex, frames.row(frame), &fired);
        if (tried.needs_search)
            tried.highest = search(lex, &fired, tried.highest, member, gridDim.y * blockDim.x);
    }
    if (threadIdx.x % WARP == 0)
        atomicMax(&highest, tried.highest);
    __syncthreads();
    if (threadIdx.x == 0) {
        /* A score rises with the highest excitation, so the slice that has it gives the score. */
        if (tried.is_tested)
            atomicMax(&verdicts[blockIdx.x], shortfall(highest, tried.observed) + 1);
        __threadfence();
        is_last = atomicInc(finished, blocks - 1) == blocks - 1;
        __threadfence();
    }
    __syncthreads();
    if (!is_last)
        return;

    for (uint32_t l = threadIdx.x; l < gridDim.x; l += blockDim.x)
        if (const uint32_t verdict = atomicExch(&verdicts[l], 0)) {
            atomicAdd(&total, verdict - 1);
            atomicAdd(&tested, 1);
        }
    __syncthreads();
    if (threadIdx.x == 0)
        scores[frame] = frame_score(total, tested);
}
