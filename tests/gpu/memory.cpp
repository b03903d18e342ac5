#include "memory.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>

namespace {

int world_rank() {
  static const int rank = Comm().rank;
  return rank;
}

std::vector<std::string> words_of(const std::string& list) {
  std::vector<std::string> words;
  std::istringstream text(list);
  for (std::string word; std::getline(text, word, ',');) {
    words.push_back(word);
  }
  return words;
}

class Memory : public Elsewhere {
 public:
  Memory(Count bytes, const std::string& kind) : bytes_(bytes) {
    const Current current(context_);
    CUdeviceptr start = 0;
    void* on_host = nullptr;
    if (kind == "host") {
      on_host = std::malloc(bytes);
      release_ = [on_host] { std::free(on_host); };
    } else if (kind == "pinned") {
      CU(cuMemAllocHost(&on_host, bytes));
      release_ = [on_host] { CU(cuMemFreeHost(on_host)); };
    } else if (kind.starts_with("mapped")) {
      start = map(kind == "mapped" ? CU_MEM_LOCATION_TYPE_DEVICE : CU_MEM_LOCATION_TYPE_HOST_NUMA);
    } else {
      if (kind == "managed") {
        CU(cuMemAllocManaged(&start, bytes, CU_MEM_ATTACH_GLOBAL));
      } else if (kind == "pooled") {
        CU(cuMemAllocAsync(&start, bytes, nullptr));
        CU(cuStreamSynchronize(nullptr));
      } else {
        expect_equal("GPU_MEMORY names a kind of memory", kind.compare("device"), 0);
        CU(cuMemAlloc(&start, bytes));
      }
      release_ = [start] { CU(cuMemFree(start)); };
    }
    address = on_host != nullptr ? static_cast<char*>(on_host) : reinterpret_cast<char*>(start);
  }

  ~Memory() override {
    const Current current(context_);
    release_();
  }

  void store(const Stream& bytes, Count offset) const override {
    copy(address + offset, bytes.data(), bytes.size());
  }

  [[nodiscard]] Stream load() const override {
    Stream bytes(bytes_, '\0');
    copy(bytes.data(), address, bytes.size());
    return bytes;
  }

 private:
  void copy(void* to, const void* from, std::size_t bytes) const {
    const Current current(context_);
    CUstream stream = nullptr;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CU(cuMemcpyAsync(on_device(to), on_device(from), bytes, stream));
    CU(cuStreamSynchronize(stream));
    CU(cuStreamDestroy(stream));
  }

  // The reservation is larger than what is mapped.
  CUdeviceptr map(CUmemLocationType place) {
    const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, test_device()},
                                 CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {place, place == CU_MEM_LOCATION_TYPE_DEVICE ? test_device() : 0};
    std::size_t unit = 0;
    CU(cuMemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    const std::size_t size = (bytes_ + unit - 1) / unit * unit;
    CUdeviceptr start = 0;
    CUmemGenericAllocationHandle handle = 0;
    CU(cuMemAddressReserve(&start, size + unit, 0, 0, 0));
    CU(cuMemCreate(&handle, size, &properties, 0));
    CU(cuMemMap(start, size, 0, handle, 0));
    CU(cuMemRelease(handle));
    CU(cuMemSetAccess(start, size, &access, 1));
    release_ = [=] {
      CU(cuMemUnmap(start, size));
      CU(cuMemAddressFree(start, size + unit));
    };
    return start;
  }

  Count bytes_;
  CUcontext context_ = test_context();
  std::function<void()> release_;
};

std::atomic<int> own_retains = 0;

CUcontext retain_primary() {
  CUcontext context = nullptr;
  CU(cuDevicePrimaryCtxRetain(&context, test_device()));
  ++own_retains;
  return context;
}

// Each retain by the tests activates the context, at the start or after a reset.
void check_for_leaks() {
  for (const auto& [gauge, expected] : {std::pair{"streams", 0},
                                        {"events", 0},
                                        {"pending copies", 0},
                                        {"retains", own_retains.load()},
                                        {"activations", own_retains.load()}}) {
    if (const Count count = standin_count(gauge); count != expected) {
      std::fprintf(stderr, "FAILED at exit: %ld %s, not %d\n", count, gauge, expected);
      std::_Exit(EXIT_FAILURE);
    }
  }
}

[[gnu::constructor]] void place_buffers() {
  place_buffer = [](Count bytes) { return allocate(bytes); };
}

}  // namespace

CUdevice test_device() {
  static const CUdevice last = [] {
    int count = 0;
    CUdevice device = 0;
    CU(cuInit(0));
    CU(cuDeviceGetCount(&count));
    CU(cuDeviceGet(&device, count - 1));
    // A CUDA-aware MPI keeps streams and contexts of its own, and so at times does Sluice.
    if (standin_count != nullptr && environment("GPU_KEEPS_HANDLES", "").empty()) {
      std::atexit(check_for_leaks);
    }
    return device;
  }();
  return last;
}

CUcontext test_context() {
  if (own_context != nullptr) {
    return own_context;
  }
  static CUcontext primary = retain_primary();
  return primary;
}

void reset_device() {
  CU(cuDevicePrimaryCtxReset(test_device()));
  retain_primary();
}

std::string next_kind() {
  static const auto by_rank = words_of(environment("GPU_MEMORY", "device"));
  static const auto all = words_of("host,pinned,managed,device,device,pooled,mapped");
  static std::atomic<Count> draws = 0;
  const std::string& kind = by_rank[world_rank() % by_rank.size()];
  return kind == "mixed" ? Random().fork(world_rank()).fork(++draws).pick(all) : kind;
}

std::unique_ptr<Elsewhere> allocate(Count bytes, const std::string& kind) {
  return std::make_unique<Memory>(bytes, kind);
}

void expect_bytes(const Stream& actual, const Stream& expected) {
  const auto wrong =
      actual == expected ? actual.end() : std::ranges::mismatch(actual, expected).in1;
  expect_equal("offset of the first wrong byte, against the size", wrong - actual.begin(),
               std::ssize(expected));
}

Layout strided(int blocks, int width, int stride) {
  return plain(1, Type::made_by("Type_vector", {blocks, width, stride, MPI_BYTE}));
}

Stream ints_of(int rank, Count count) {
  Stream bytes(count * sizeof(int), '\0');
  for (int i = 0; i < count; ++i) {
    const int value = (rank + 1) * (i % 100'003);
    std::memcpy(&bytes[i * sizeof value], &value, sizeof value);
  }
  return bytes;
}

Stream sum_of_ints(int ranks, Count count) { return ints_of(ranks * (ranks + 1) / 2 - 1, count); }
