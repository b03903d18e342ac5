// A GPU of any vendor, used as a program would use it.
#pragma once

#include <memory>
#include <string>

#include "base/count.hpp"
#include "base/lifetime.hpp"
#include "gpu/api.hpp"

namespace sluice::probe {

class Gpu : Immovable {
 public:
  // Loads and starts the vendor's runtime. Null if this host has none.
  static std::unique_ptr<Gpu> start(gpu::Api api);

  // The first GPU of the first vendor that has one, ready for use; or null.
  static std::unique_ptr<Gpu> first();

  virtual ~Gpu() = default;

  // Null if there is no room.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) = 0;

  // In either direction, and complete on return.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;

  // kHuge if the runtime does not say.
  virtual Count free_memory() = 0;

  gpu::Api api = gpu::kCuda;
  std::string version;
  int count = 0;  // Of the vendor's GPUs on this host.

 private:
  virtual bool use_first() = 0;
};

}  // namespace sluice::probe
