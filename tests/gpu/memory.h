// Every kind of memory that CUDA offers, for the buffers of the multi-rank tests.
//
// GPU_MEMORY names a kind for each rank in turn, as in "device,host". The kinds are host, pinned,
// managed, device, pooled, mapped and mapped-host, and "mixed" draws one for each buffer.
#pragma once

#include "driver/standin.h"
#include "ranks/buffer.h"

inline constexpr Count kMiB = 1 << 20;

#define CU(call) expect_equal(#call, call, CUDA_SUCCESS)

// The last one, so that code which assumes device 0 shows up.
CUdevice test_device();

// The primary context, unless a test has set `own_context`. No thread keeps it current.
CUcontext test_context();
inline CUcontext own_context = nullptr;

void reset_device();

class Current {
 public:
  explicit Current(CUcontext context = test_context()) { CU(cuCtxPushCurrent(context)); }
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() { cuCtxPopCurrent(nullptr); }
};

// One of the stand-in's counters, since this was made.
struct Tally {
  const char* name;
  Count before = standin_count(name);

  [[nodiscard]] Count since() const { return standin_count(name) - before; }
};

std::string next_kind();

// Its stores and loads wait for no other stream, and so hide no copy that Sluice left unfinished.
std::unique_ptr<Elsewhere> allocate(Count bytes, const std::string& kind = next_kind());

void expect_bytes(const Stream& actual, const Stream& expected);

// `blocks` runs of `width` bytes, a stride apart.
Layout strided(int blocks, int width, int stride);

// Ints that depend on the rank, and the sum of those of ranks 0 to `ranks` - 1.
Stream ints_of(int rank, Count count);
Stream sum_of_ints(int ranks, Count count);

inline CUdeviceptr on_device(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }
