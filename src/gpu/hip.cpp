// AMD's GPUs. Any HIP call starts the runtime, and before ROCm 7 overwrites the thread's last
// error. So HSA, whose query does neither, sorts out the host's memory first.
#include <atomic>
#include <climits>
#include <utility>

#include "gpu/hip_abi.hpp"
#include "gpu/runtime.hpp"
#include "mpi/failure.hpp"

namespace sluice::gpu {
namespace hip {
namespace {

std::atomic<const Functions*> bound_functions = nullptr;

const Functions& rocm() { return *bound_functions.load(); }

// A failure of Sluice's own call is not for the program to find.
bool succeeds(int result) {
  if (result != 0) rocm().take_last_error.attempt();
  return result == 0;
}

void fail(const char* call, int result) {
  rocm().take_last_error.attempt();
  throw_failure_of(call, rocm().error_name.attempt(result), result);
}

// Makes a device current, and allows calls that a graph capture on any thread would forbid.
class Scope : Immovable {
 public:
  explicit Scope(Count device) : device_(static_cast<int>(device)) {
    rocm().get_device(&programs_device_);
    if (device_ != programs_device_) rocm().set_device(device_);
    rocm().swap_capture_mode.attempt(&mode_);
  }

  ~Scope() {
    rocm().swap_capture_mode.attempt(&mode_);
    if (device_ != programs_device_) rocm().set_device.attempt(programs_device_);
  }

 private:
  int device_;
  int programs_device_ = 0;
  int mode_ = kRelaxedCapture;
};

class HipEvent final : public Event {
 public:
  HipEvent(int release, Count device, void* stream) : release_(release), device_(device) {
    rocm().create_event(&event_, kDisableTiming);
    const int result = rocm().record_event.attempt(event_, stream);
    if (result != 0) rocm().destroy_event.attempt(event_);
    rocm().record_event.accept(result);
  }

  ~HipEvent() override {
    try {
      wait();
    } catch (const Failure&) {
      // The device has failed, which the program's own calls will report.
    }
  }

  bool has_passed() override {
    if (event_ == nullptr) return true;
    const Scope scope(device_);
    const int result = rocm().query_event.attempt(event_);
    if (result == kNotReady) {
      if (release_ < 7) rocm().take_last_error.attempt();  // It counted as an error until then.
      return false;
    }
    rocm().query_event.accept(result);
    rocm().destroy_event(std::exchange(event_, nullptr));
    return true;
  }

  void wait() override {
    if (event_ == nullptr) return;
    const Scope scope(device_);
    const int result = rocm().await_event.attempt(event_);
    rocm().destroy_event.attempt(std::exchange(event_, nullptr));
    rocm().await_event.accept(result);
  }

 private:
  int release_;
  Count device_;
  void* event_ = nullptr;
};

// The calling thread's own default stream, for the reasons that cuda.cpp gives.
class HipStream final : public Stream {
 public:
  HipStream(int release, Count device) : release_(release), device_(device) {
    int is_capturing = 0;
    rocm().is_capturing(stream_, &is_capturing);
    if (is_capturing != 0) rocm().create_stream(&stream_);
  }

  ~HipStream() override {
    if (has_loose_copies_) succeeds(rocm().await_stream.attempt(stream_));
    if (address_of(stream_) != kPerThreadStream) rocm().destroy_stream.attempt(stream_);
  }

  void wait() override {
    rocm().await_stream(stream_);
    has_loose_copies_ = false;
  }

  std::unique_ptr<Event> mark() override {
    auto event = std::make_unique<HipEvent>(release_, device_, stream_);
    has_loose_copies_ = false;
    return event;
  }

 private:
  static int kind_of(Direction direction) {
    return direction == Direction::to_device ? kHostToDevice : kDeviceToHost;
  }

  Count largest_pitch() override { return INT_MAX; }

  void copy_row(Count from, Count to, Count bytes, Direction direction) override {
    rocm().copy_row(pointer_to(to), pointer_to(from), bytes, kind_of(direction), stream_);
  }

  void copy_rows(const Rows& rows) override {
    rocm().copy_rows(pointer_to(rows.to), rows.to_pitch, pointer_to(rows.from), rows.from_pitch,
                     rows.width, rows.height, kind_of(rows.direction), stream_);
  }

  int release_;
  Count device_;
  Scope scope_{device_};
  void* stream_ = pointer_to(kPerThreadStream);
};

class HipRuntime final : public Runtime {
 public:
  explicit HipRuntime(int release) : Runtime(kHip), release_(release) {}

  Place locate(Count address) override {
    const int type = hsa_type_of(address);
    PointerAttributes found;
    if (type == kHsaUnknown || type == kHsaLocked ||
        !succeeds(rocm().attributes.attempt(&found, pointer_to(address))) ||
        (found.is_managed == 0 && found.type != device_type_in(release_))) {
      return {};
    }
    void* start = nullptr;
    std::size_t size = 0;
    rocm().address_range(&start, &size, pointer_to(address));
    return {.is_device = true,
            .is_managed = found.is_managed != 0,
            .runtime = this,
            .device = found.device,
            .range = {address_of(start), address_of(start) + static_cast<Count>(size)}};
  }

  std::unique_ptr<Stream> stream_for(const Place& place) override {
    return std::make_unique<HipStream>(release_, place.device);
  }

  bool await_device(const Place& place) override {
    const Scope scope(place.device);
    rocm().await_device();
    return true;
  }

  Count pin_owner(const Place& place) override { return place.device; }

  bool pin(Span memory, const Place& place) override {
    const Scope scope(place.device);
    return succeeds(rocm().register_memory.attempt(pointer_to(memory.first),
                                                   memory.last - memory.first, kPortable));
  }

  bool is_still_pinned(Count address) override {
    PointerAttributes found;
    return succeeds(rocm().attributes.attempt(&found, pointer_to(address))) &&
           (release_ == 5 || found.type != 0);
  }

 private:
  // The query fails until someone has started HSA.
  static int hsa_type_of(Count address) {
    HsaPointerInfo info;
    const int result =
        rocm().pointer_info.attempt(pointer_to(address), &info, nullptr, nullptr, nullptr);
    return result == 0 ? info.type : kHsaUnknown;
  }

  int release_;
};

}  // namespace
}  // namespace hip

// The release is read from the soname, since asking for it would start the runtime.
std::unique_ptr<Runtime> bind_hip() {
  void* const hsa = loaded_library("libhsa-runtime64.so.1");
  if (hsa == nullptr) return nullptr;
  for (int release = hip::kNewestRelease; release >= hip::kOldestRelease; --release) {
    void* const library = loaded_library(text("libamdhip64.so.", release).c_str());
    if (library == nullptr) continue;
    const hip::Functions functions{{hsa, hip::fail}, {library, hip::fail}};
    if (!functions.hsa.has_all_entries || !functions.hip.has_all_entries) break;
    hip::bound_functions = new hip::Functions(functions);
    return std::make_unique<hip::HipRuntime>(release);
  }
  return nullptr;
}

}  // namespace sluice::gpu
