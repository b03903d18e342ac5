#include "gpu/foreign.hpp"

#include <link.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "datatype/view.hpp"
#include "gpu/driver.hpp"
#include "mpi/failure.hpp"
#include "progress/scheduler.hpp"

namespace sluice::gpu {
namespace {

PerApi<std::atomic<bool>> was_seen{};
std::atomic<unsigned long long> loads_seen = 0;

// The loader counts what it has loaded, so mostly this stops at the first library.
void look_at_libraries() {
  const auto look = [](dl_phdr_info* library, std::size_t /*size*/, void* loads) {
    *static_cast<unsigned long long*>(loads) = library->dlpi_adds;
    if (library->dlpi_adds == loads_seen) return 1;
    const std::string_view path = library->dlpi_name;
    const auto is_named = [name = path.substr(path.rfind('/') + 1)](std::string_view stem) {
      return name.starts_with(stem);
    };
    if (is_named("libcuda.so")) was_seen[kCuda] = true;
    // OpenMP reaches AMD's devices through HSA alone.
    if (is_named("libamdhip64") || is_named("libhsa-runtime64")) was_seen[kHip] = true;
    if (is_named("libze_loader")) was_seen[kLevelZero] = true;
    return 0;
  };
  unsigned long long loads = 0;
  if (dl_iterate_phdr(look, &loads) == 0) loads_seen = loads;
}

List<Loopback>& loopbacks() { return immortal<List<Loopback>>(); }

}  // namespace

std::optional<Api> foreign_runtime() {
  look_at_libraries();
  for (const Api api : kApis) {
    if (was_seen[api] && !is_served(api)) return api;
  }
  return std::nullopt;
}

Loopback::Loopback(MPI_Comm comm, int tag, Count chunk) : route_{comm, tag, chunk} {
  loopbacks().push_back(*this);
}

// A receive and its send are posted under one hold of the Lock, so they match each other.
Task Loopback::copying(Block source, Block destination) {
  for (Count first = 0, last = 0; first < source.size(); first = last) {
    require(!loopbacks().empty(), MPI_ERR_COMM);
    const auto [comm, tag, chunk] = loopbacks().front()->route_;
    int self = 0;
    check(real::Comm_rank(comm, &self));
    last = std::min(first + chunk, source.size());
    const View from(slice(source, first, last));
    const View to(slice(destination, first, last));
    Pending receive;
    Pending send;
    check(receive.start(real::Irecv, to.buffer, to.count, to.type, self, tag, comm));
    check(send.start(real::Isend, from.buffer, from.count, from.type, self, tag, comm));
    send.watch();
    co_await receive.completion();
    co_await send.completion();
    check(receive.error());
    check(send.error());
  }
}

void Loopback::copy(const Block& source, const Block& destination) {
  run_task([&] { return copying(source, destination); });
}

}  // namespace sluice::gpu
