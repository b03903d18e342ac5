// Counts the intercepted calls, and fails those above the ceiling.
#include "transport.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string_view>
#include <tuple>

#include "entry.h"

namespace transport {
namespace {

constexpr int kRefused = 86;  // The exit status of a process whose call was refused.

std::atomic<const Entry*> newest_entry = nullptr;

Bytes ceiling() {
  static const char* const text = std::getenv("TRANSPORT_CEILING");
  return text == nullptr ? std::numeric_limits<Bytes>::max() : std::strtoll(text, nullptr, 10);
}

int fail(const char* name, Bytes bytes) {
  const char* const mode = std::getenv("TRANSPORT_MODE");
  if (mode != nullptr && std::string_view(mode) == "error") {
    return MPI_ERR_OTHER;
  }
  const bool hangs = mode != nullptr && std::string_view(mode) == "hang";
  std::fprintf(stderr, "transport: %s %s: %" PRId64 " bytes, above the ceiling of %" PRId64 "\n",
               hangs ? "hanging in" : "refused", name, bytes, ceiling());
  if (!hangs) {
    _exit(kRefused);
  }
  for (;;) {
    pause();
  }
}

[[gnu::destructor]] void write_report() {
  const char* const path = std::getenv("TRANSPORT_REPORT");
  std::FILE* const report = path == nullptr ? nullptr : std::fopen(path, "a");
  if (report == nullptr) {
    return;
  }
  for (const Entry* entry = newest_entry; entry != nullptr; entry = entry->previous) {
    std::fprintf(report, "%s %" PRId64 " %" PRId64 "\n", entry->name, entry->calls.load(),
                 entry->largest.load());
    std::fflush(report);  // Whole lines, because all ranks append to one file.
  }
  std::fclose(report);
}

}  // namespace

bool judges_room() {
  static const bool judges = std::getenv("TRANSPORT_JUDGE_ROOM") != nullptr;
  return judges;
}

MPI_Count Call::count(int position) const {
  return large_count ? get<MPI_Count>(position) : get<int>(position);
}

MPI_Count Call::count(int position, int peer) const {
  if (words.at(position) == 0) {
    return 0;
  }
  return large_count ? get<const MPI_Count*>(position)[peer] : get<const int*>(position)[peer];
}

// A bad argument measures nothing, so that the call goes on and the MPI gives its own error.
Bytes Call::bytes(MPI_Count count, MPI_Datatype type) const {
  if (count < 0) {
    std::fprintf(stderr, "transport: %s was given the count %lld, which is negative\n", name,
                 static_cast<long long>(count));
  }
  MPI_Count size = 0;
  if (count > 0 && type != MPI_DATATYPE_NULL) {
    PMPI_Type_size_x(type, &size);
  }
  return count * size;
}

Entry::Entry(const char* profiling_name, Measure measure)
    : name(profiling_name + 1),
      previous(newest_entry.exchange(this)),
      measure_(measure),
      real_(dlsym(RTLD_NEXT, profiling_name)) {}

int Entry::operator()(const Words& words) {
  Call call{name, std::string_view(name).ends_with("_c"), words};
  const Bytes bytes = measure_(call);
  if (bytes > ceiling()) {
    return fail(name, bytes);
  }
  if (adapt != nullptr) {
    adapt(call, bytes);
  }
  ++calls;
  for (Bytes seen = largest; seen < bytes && !largest.compare_exchange_weak(seen, bytes);) {
  }
  const auto forward = [this](auto... word) {
    return reinterpret_cast<int (*)(decltype(word)...)>(real_)(word...);
  };
  return std::apply(forward, call.words);
}

}  // namespace transport

TransportTotals transport_totals() {
  TransportTotals totals{};
  for (const auto* entry = transport::newest_entry.load(); entry != nullptr;
       entry = entry->previous) {
    totals.calls += entry->calls;
    totals.largest = std::max(totals.largest, entry->largest.load());
  }
  return totals;
}
