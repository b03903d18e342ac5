// The stand-in's state, and the frame round each of its functions.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "standin.h"

// cuda.h leaves these three opaque. None is ever freed, so a dead handle is always recognised.
struct CUctx_st {
  CUdevice device = 0;
  bool primary = false;
  bool alive = false;
  int retains = 0;
  unsigned long long id = 0;
  CUstream legacy = nullptr;
  std::vector<CUstream> streams;
  std::vector<CUevent> events;
};

namespace standin {

constexpr int kDevices = 2;

struct Range {
  CUdeviceptr start = 0;
  std::size_t bytes = 0;

  [[nodiscard]] CUdeviceptr end() const { return start + bytes; }
  [[nodiscard]] bool meets(Range other) const { return start < other.end() && other.start < end(); }
};

struct Work {
  std::function<void()> run = [] {};
  Range source{};  // Of an asynchronous copy: the program must keep both until it is done.
  Range target{};
  std::uint64_t ticket = 0;
};

}  // namespace standin

struct CUstream_st {
  CUcontext context = nullptr;
  bool blocking = true;
  bool implicit = false;  // A default stream.
  bool alive = true;
  int refusals = 0;
  std::deque<standin::Work> queue{};
};

struct CUevent_st {
  CUcontext context = nullptr;
  bool alive = true;
  int refusals = 0;
  CUstream stream = nullptr;
  std::uint64_t ticket = 0;
};

namespace standin {

// entry.cpp

[[noreturn]] void die(const char* mistake);
std::int64_t& counter(std::string_view name);
std::int64_t setting(const char* name, std::int64_t otherwise);
std::unique_lock<std::mutex> lock_driver();
CUresult admit(const char* name);
extern thread_local bool in_callback;

inline void require(bool condition, CUresult error = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) {
    throw CUresult{error};
  }
}

template <class Body>
CUresult enter(const char* name, const Body& body) {
  const auto lock = lock_driver();
  if (const CUresult refusal = admit(name); refusal != CUDA_SUCCESS) {
    return refusal;
  }
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const CUresult& error) {
    return error;
  }
}

// Defines a function of cuda.h, whose declaration checks the signature and picks the version.
#define DRIVER_CALL(name, parameters, ...) \
  CUresult name parameters { return standin::enter(__func__, [&] __VA_ARGS__); }

// context.cpp

CUcontext current();  // Fails unless this thread has a live context.
std::vector<CUcontext>& contexts();
std::size_t max_pitch();

// stream.cpp

CUstream resolve(CUstream handle);
void enqueue(CUstream stream, Work work);
void finish(CUstream stream, std::uint64_t last_ticket = UINT64_MAX);
void finish_before_freeing(Range range);
void forbid_during_capture();

// memory.cpp

enum class Kind { device, managed, pinned, registered, pooled, mapped, mapped_host };

struct Allocation {
  Range range;
  Kind kind = Kind::device;
  CUcontext context = nullptr;
  CUdevice device = 0;
  Range reservation = range;
  unsigned accessible_from = ~0U;  // A bit for each device.
  unsigned long long id = 0;

  [[nodiscard]] bool on_host() const {
    return kind == Kind::pinned || kind == Kind::registered || kind == Kind::mapped_host;
  }
  [[nodiscard]] bool faults() const {
    return kind != Kind::managed && kind != Kind::pinned && kind != Kind::registered;
  }
};

std::size_t total_memory();
std::size_t free_memory();
Range reserve(std::size_t bytes);
void unreserve(Range range);
void add(Allocation allocation);
void remove(Range range);
void remove_all_of(CUcontext context);
Allocation* find(CUdeviceptr address);
Allocation& starting_at(CUdeviceptr address);
bool any_allocation_in(Range range);
char* bytes_at(CUdeviceptr address);

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

}  // namespace standin
