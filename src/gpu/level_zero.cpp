// Intel's GPUs. By the specification, memory is known only to the context that allocated it, and
// Sluice does not have the program's. Like MPICH, Open MPI and UCX, it relies on Intel's driver,
// which serves all of a process's memory through any context.
#include <algorithm>
#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "gpu/level_zero_abi.hpp"
#include "gpu/runtime.hpp"
#include "mpi/failure.hpp"

namespace sluice::gpu {
namespace level_zero {
namespace {

std::atomic<const Functions*> bound_functions = nullptr;

const Functions& loader() { return *bound_functions.load(); }

// Sluice's own context on one driver. Nothing can reset it, so all that it holds is kept for good.
class Context : Immovable {
 public:
  Context(void* its_driver, void* its_handle) : driver(its_driver), handle(its_handle) {}

  // Calls use(list) with the device's command list, which serves one thread at a time.
  void append_on(Count device, const auto& use) {
    const std::lock_guard guard(mutex_);
    void*& list = lists_[device];
    if (const QueueDescription queue; list == nullptr) {
      loader().create_list(handle, pointer_to(device), &queue, &list);
    }
    use(list);
  }

  void* take_event() {
    const std::lock_guard guard(mutex_);
    if (spare_events_.empty()) make_events();
    void* const event = spare_events_.back();
    spare_events_.pop_back();
    return event;
  }

  void give_back(void* event) {
    loader().reset_event(event);
    const std::lock_guard guard(mutex_);
    spare_events_.push_back(event);
  }

  void* const driver;
  void* const handle;

 private:
  void make_events() {
    const EventPoolDescription wanted;
    void* pool = nullptr;
    loader().create_event_pool(handle, &wanted, 0, nullptr, &pool);
    for (EventDescription slot; slot.index < wanted.count; ++slot.index) {
      void* event = nullptr;
      loader().create_event(pool, &slot, &event);
      spare_events_.push_back(event);
    }
  }

  std::mutex mutex_;
  std::map<Count, void*> lists_;
  std::vector<void*> spare_events_;
};

Context& context_of(const Place& place) { return *static_cast<Context*>(place.context); }

class LevelZeroEvent final : public Event {
 public:
  // A list may run its copies in any order, so only a barrier follows them all.
  explicit LevelZeroEvent(const Place& place)
      : context_(context_of(place)), event_(context_.take_event()) {
    context_.append_on(place.device,
                       [&](void* list) { loader().barrier(list, event_, 0, nullptr); });
  }

  ~LevelZeroEvent() override {
    try {
      wait();
    } catch (const Failure&) {
      // The device has failed, which the program's own calls will report.
    }
  }

  bool has_passed() override {
    if (event_ == nullptr) return true;
    const int result = loader().query_event.attempt(event_);
    if (result == kNotReady) return false;
    loader().query_event.accept(result);
    context_.give_back(std::exchange(event_, nullptr));
    return true;
  }

  void wait() override {
    if (event_ == nullptr) return;
    loader().await_event(event_, UINT64_MAX);
    context_.give_back(std::exchange(event_, nullptr));
  }

 private:
  Context& context_;
  void* event_;
};

// There is no default stream to follow: the program's work must be complete before its MPI call.
class LevelZeroStream final : public Stream {
 public:
  explicit LevelZeroStream(const Place& place) : place_(place) {}

  ~LevelZeroStream() override {
    try {
      if (has_loose_copies_) wait();
    } catch (const Failure&) {
      // The first error is already on its way out.
    }
  }

  void wait() override { mark()->wait(); }

  std::unique_ptr<Event> mark() override {
    auto event = std::make_unique<LevelZeroEvent>(place_);
    has_loose_copies_ = false;
    return event;
  }

 private:
  Count largest_pitch() override { return INT32_MAX; }

  void copy_row(Count from, Count to, Count bytes, Direction /*direction*/) override {
    context_of(place_).append_on(place_.device, [&](void* list) {
      loader().copy_row(list, pointer_to(to), pointer_to(from), bytes, nullptr, 0, nullptr);
    });
  }

  // A region is described in 32 bits, so none is given that spans more.
  void copy_rows(const Rows& rows) override {
    const Count most_rows = largest_pitch() / std::max(rows.from_pitch, rows.to_pitch);
    for (Count row = 0; row < rows.height; row += most_rows) {
      const CopyRegion region{
          .width = static_cast<Number>(rows.width),
          .height = static_cast<Number>(std::min(most_rows, rows.height - row))};
      context_of(place_).append_on(place_.device, [&](void* list) {
        loader().copy_rows(list, pointer_to(rows.to + row * rows.to_pitch), &region,
                           static_cast<Number>(rows.to_pitch), 0,
                           pointer_to(rows.from + row * rows.from_pitch), &region,
                           static_cast<Number>(rows.from_pitch), 0, nullptr, 0, nullptr);
      });
    }
  }

  Place place_;
};

class LevelZeroRuntime final : public Runtime {
 public:
  LevelZeroRuntime() : Runtime(kLevelZero) {}

  // Shared memory that belongs to no device lives on the host.
  Place locate(Count address) override {
    if (!has_started()) return {};
    for (Context& context : contexts_) {
      AllocationProperties found;
      void* device = nullptr;
      if (loader().properties.attempt(context.handle, pointer_to(address), &found, &device) != 0 ||
          (found.type != kDeviceMemory && found.type != kSharedMemory) || device == nullptr) {
        continue;
      }
      void* start = nullptr;
      std::size_t size = 0;
      loader().address_range(context.handle, pointer_to(address), &start, &size);
      return {.is_device = true,
              .is_managed = found.type == kSharedMemory,
              .runtime = this,
              .context = &context,
              .device = address_of(device),
              .range = {address_of(start), address_of(start) + static_cast<Count>(size)}};
    }
    return {};
  }

  std::unique_ptr<Stream> stream_for(const Place& place) override {
    return std::make_unique<LevelZeroStream>(place);
  }

  bool await_device(const Place& place) override {
    return loader().await_device.attempt != nullptr &&
           loader().await_device.attempt(pointer_to(place.device)) == 0;
  }

  Count pin_owner(const Place& place) override { return address_of(place.context); }

  // Pinning memory that exists is an extension of Intel's.
  bool pin(Span memory, const Place& place) override {
    void* const driver = context_of(place).driver;
    void* found = nullptr;
    return loader().get_extension.attempt(driver, "zexDriverImportExternalPointer", &found) == 0 &&
           reinterpret_cast<int (*)(void*, void*, std::size_t)>(found)(
               driver, pointer_to(memory.first), memory.last - memory.first) == 0;
  }

  bool is_still_pinned(Count /*address*/) override { return true; }

 private:
  // Until the program has initialised the loader, any call but this one may crash it.
  bool has_started() {
    if (has_contexts_) return true;
    Number count = 0;
    if (loader().get_drivers.attempt(&count, nullptr) != 0 || count == 0) return false;
    std::call_once(contexts_made_, [&] {
      std::vector<void*> drivers(count);
      loader().get_drivers(&count, drivers.data());
      for (void* const driver : drivers) {
        const ContextDescription plain;
        void* handle = nullptr;
        if (loader().create_context.attempt(driver, &plain, &handle) == 0) {
          contexts_.emplace_back(driver, handle);
        }
      }
    });
    has_contexts_ = true;
    return true;
  }

  std::once_flag contexts_made_;
  std::atomic<bool> has_contexts_ = false;
  std::list<Context> contexts_;
};

}  // namespace
}  // namespace level_zero

std::unique_ptr<Runtime> bind_level_zero() {
  void* const library = loaded_library(level_zero::kSoname);
  if (library == nullptr) return nullptr;
  const auto fail = [](const char* call, int result) {
    throw_failure_of(call, hexadecimal(result).c_str(), result);
  };
  const level_zero::Functions functions{{library, fail}};
  if (!functions.loader.has_all_entries) return nullptr;
  level_zero::bound_functions = new level_zero::Functions(functions);
  return std::make_unique<level_zero::LevelZeroRuntime>();
}

}  // namespace sluice::gpu
