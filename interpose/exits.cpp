// sluice_watch_exits(). After a fatal error an MPI asks its launcher to end the job, which kills
// the rank at once, or it leaves by _exit. No handler runs either way. An error handler of Sluice's
// would, but MPICH's rules for inheriting them would then end jobs that go on without it. So
// Sluice patches the imports of those functions, when a setting asks for a last word or a report.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/link.hpp"
#include "find_mpi.hpp"
#include "object.hpp"

namespace sluice::front {
namespace {

std::atomic<void (*)(Exit)> listener = nullptr;
int launcher_socket = -1;

void leave_process(int status) {
  listener.load()(Exit::of_process);
  _exit(status);
}

// MPICH and its kin speak PMI themselves. Version 2 puts six digits before the command.
ssize_t write_for_mpi(int descriptor, const void* bytes, std::size_t length) {
  if (descriptor == launcher_socket) {
    const std::string_view start(static_cast<const char*>(bytes),
                                 std::min<std::size_t>(length, 16));
    if (start.find("cmd=abort") != std::string_view::npos) listener.load()(Exit::of_job);
  }
  return write(descriptor, bytes, length);
}

constexpr std::array kAborts{"PMI_Abort", "PMI2_Abort", "PMIx_Abort"};
std::array<int (*)(Word, Word, Word, Word), kAborts.size()> real_aborts{};

template <std::size_t Index>
int abort_job(Word first, Word second, Word third, Word fourth) {
  listener.load()(Exit::of_job);
  return real_aborts[Index](first, second, third, fourth);
}

bool is_way_out(std::string_view name) {
  return name == "_exit" || name == "_Exit" || name == "write" ||
         std::ranges::find(kAborts, name) != kAborts.end();
}

// Null for an import that is to be left.
void* detour_for(const Object& object, const Object::Import& import) {
  const std::string_view name = import.name;
  if (name == "_exit" || name == "_Exit") return reinterpret_cast<void*>(leave_process);
  if (name == "write" && launcher_socket >= 0 && object.definition(kLandmark) != nullptr) {
    return reinterpret_cast<void*>(write_for_mpi);
  }
  const std::size_t index = std::ranges::find(kAborts, name) - kAborts.begin();
  if (index == kAborts.size()) return nullptr;
  // With two such libraries in the process, only the loader knows which one is meant.
  void* only = nullptr;
  const auto second = find_object([&](const Object& other) {
    void* const function = other.definition(import.name);
    return function != nullptr && std::exchange(only, function) != nullptr;
  });
  if (only == nullptr || second) return nullptr;
  real_aborts[index] = reinterpret_cast<int (*)(Word, Word, Word, Word)>(only);
  return reinterpret_cast<void*>(std::array{abort_job<0>, abort_job<1>, abort_job<2>}[index]);
}

void divert_exits_of(const Object& object) {
  [[maybe_unused]] const bool is_refused = object.any_import([&](Object::Import import) {
    void* const detour = detour_for(object, import);
    // A library that wraps such a function must reach the real one.
    return detour != nullptr && object.definition(import.name) == nullptr &&
           object.holds(import.word, PF_W) && !Object::rebind(import.word, detour);
  });
}

}  // namespace
}  // namespace sluice::front

void sluice_watch_exits(void (*on_exit)(sluice::Exit)) {
  using namespace sluice::front;
  listener = on_exit;
  if (const char* socket = std::getenv("PMI_FD")) launcher_socket = std::atoi(socket);
  // Backwards, because an unloading moves objects forwards.
  for (std::size_t place = load_counts().now; place-- > 0;) {
    const PinnedObject pinned([&](const Object& each) {
      const bool is_own = each.holds(&listener) || each.holds(reinterpret_cast<void*>(on_exit));
      return each.place == place && !is_own &&
             each.any_import([&](Object::Import import) { return is_way_out(import.name); });
    });
    if (pinned.object) divert_exits_of(*pinned.object);
  }
}
