#include "lifecycle/deferral.hpp"

#include <utility>
#include <vector>

#include "base/lifetime.hpp"
#include "lifecycle/wrapper.hpp"
#include "real.hpp"

namespace sluice::lifecycle {
namespace {

class Deferral : Immovable {
 public:
  // Out of line, since there is a wrapper for each of some five hundred functions.
  [[gnu::noinline]] Deferral() : outer_(std::exchange(current, this)) {}
  [[gnu::noinline]] ~Deferral() { current = outer_; }

  // A handler may leave by longjmp, so this steps aside before the first runs.
  [[gnu::noinline]] int finish(int result) {
    current = outer_;
    for (const auto& callback : callbacks) callback(result);
    return result;
  }

  static inline thread_local Deferral* current = nullptr;
  std::vector<std::function<void(int&)>> callbacks;

 private:
  Deferral* outer_;
};

struct Deferring {
  static int call(auto function, auto... arguments) {
    Deferral deferral;
    return deferral.finish(function(arguments...));
  }
};

}  // namespace

void start_deferring() {
  static bool has_started = false;  // The program has no threads in the MPI.
  if (std::exchange(has_started, true)) return;
  real::for_each_function([]<auto & Function>() { wrap_calls<Deferring, Function>(); });
}

void defer(std::function<void(int& result)> callback) {
  if (Deferral::current != nullptr)
    return Deferral::current->callbacks.push_back(std::move(callback));
  int result = MPI_SUCCESS;
  callback(result);
}

}  // namespace sluice::lifecycle
