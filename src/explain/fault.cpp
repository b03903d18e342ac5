#include "explain/fault.hpp"

#include <algorithm>
#include <optional>

#include "base/memory_map.hpp"
#include "base/text.hpp"
#include "call_table.hpp"
#include "explain/threads.hpp"
#include "log/backtrace.hpp"

namespace sluice::explain_module {
namespace {

using Buffer = ThreadRecord::Buffer;

std::vector<Buffer> buffers_in(const ThreadRecord& calls) {
  std::vector<Buffer> buffers(calls.buffers.begin(), calls.buffers.end());
  std::erase_if(buffers, [](const Buffer& buffer) { return buffer.name[0] == '\0'; });
  return buffers;
}

// Where the address lies, if it is in or near a buffer.
std::string place_among(const std::vector<Buffer>& buffers, Count address) {
  constexpr Count kNear = Count{1} << 32;
  const Buffer* nearest = nullptr;
  for (const Buffer& buffer : buffers) {
    if (buffer.address > address) continue;
    if (nearest == nullptr || buffer.address > nearest->address) nearest = &buffer;
  }
  if (nearest == nullptr || address - nearest->address > std::max(kNear, nearest->bytes)) return "";
  return text(
      "The address is ", address - nearest->address, " bytes after the start of ",
      nearest->name.data(),
      nearest->bytes >= 0 ? text(", whose count and type make ", nearest->bytes, " bytes") : "",
      ".\n");
}

std::string buffers_of(const std::string& call, const ThreadRecord& calls, Count address) {
  const std::vector<Buffer> buffers = buffers_in(calls);
  if (buffers.empty() || calls.buffers_call >= std::size(kCalls)) return "";
  const std::string_view name = kCalls[calls.buffers_call].name;
  std::string line =
      name == call ? "its buffers:" : text("the buffers of this thread's last ", name, ":");
  for (const Buffer& buffer : buffers) {
    line += text(" ", buffer.name.data(), "=", hexadecimal(buffer.address));
  }
  return text(line, "\n", place_among(buffers, address));
}

const char* way_to_stage(const std::string& call) {
  const auto is_served = [&](const CallType& known) {
    return known.has_engine && known.name == call && call.find("_external") == std::string::npos;
  };
  if (call != kUnnamedCall && std::ranges::none_of(kCalls, is_served)) {
    return "Sluice does not stage it, so pass a copy in host memory.";
  }
  return services.only_checks() ? "Run without SLUICE_CHECK, or pass a copy in host memory."
                                : "Set SLUICE_GPU=stage, or pass a copy in host memory.";
}

// Only one that is far from every buffer is a sign of the MPI's own trouble.
bool is_stray_null(Count address, const ThreadRecord& last) {
  constexpr Count kNeverMapped = 64 * kKiB;
  if (address <= -kNeverMapped || address >= kNeverMapped) return false;
  return std::ranges::none_of(buffers_in(last),
                              [](const Buffer& buffer) { return buffer.address < kNeverMapped; });
}

bool is_stack_overflow(const Stack& stack, Count address) {
  constexpr Count kLargestFrame = 64 * kKiB;
  return !stack.empty() && std::abs(stack.front().stack_pointer - address) < kLargestFrame;
}

// A negative stride or displacement is legal, so nothing can be said of it until it has failed.
std::string sign_of_wrapping(Count address, const ThreadRecord& last) {
  constexpr Count kIntRange = Count{1} << 32;
  if (address < 0) return "";
  for (const Buffer& buffer : buffers_in(last)) {
    if (address >= buffer.address) continue;
    const Count end = furthest_end(buffer.address, Access::read);
    for (const Count unit : {1, 2, 4, 8, 16}) {
      const Count meant = address + unit * kIntRange;
      if (meant < buffer.address + unit * kIntRange / 2 || meant >= end) continue;
      return text("Likely cause: a displacement or stride wrapped in an int. The address is ",
                  buffer.address - address, " bytes before ", buffer.name.data(),
                  ", and adding 2^32 to that int would have fitted. Use 64-bit integers and the "
                  "call's _c form.");
    }
  }
  return "";
}

std::string cause_on_host(const Stack& stack, Count address, const ThreadRecord& last) {
  if (is_stack_overflow(stack, address)) {
    return "Likely cause: the stack is full, as when a datatype is nested thousands deep. Raise "
           "its limit (ulimit -s).";
  }
  if (std::string cause = sign_of_wrapping(address, last); !cause.empty()) return cause;
  if (is_stray_null(address, last)) {
    return "Likely cause: the MPI followed a null pointer. It may have run out of memory or of "
           "requests, or been given a null or freed handle. Check the memory limit, and how many "
           "requests are pending.";
  }
  if (place_among(buffers_in(last), address).empty()) {
    return "The address is near none of the buffers that Sluice knows of, so it can name no cause.";
  }
  return "Likely cause: a buffer is shorter than its count and datatype say, is read-only, or "
         "was freed before the call completed. Compute sizes in 64 bits, and keep each buffer "
         "until its request is complete.";
}

std::string cause_at_device(const std::string& call, gpu::Api api) {
  if (!call.empty()) {
    return text("Host code touched GPU memory: the MPI cannot take ", gpu::kVendorNames[api],
                " device pointers in this call. ", way_to_stage(call));
  }
  if (api != gpu::kCuda) {
    return text("Host code touched GPU memory. ", gpu::kVendorNames[api],
                " device memory is for the device alone: copy the data with ", gpu::kApiNames[api],
                ", use it in a kernel, or allocate memory that the host shares.");
  }
  return "Host code touched GPU memory. What cudaMalloc or acc_malloc returns is for the device "
         "alone: copy the data with cudaMemcpy or acc_memcpy_from_device, use it in a kernel, or "
         "allocate it with cudaMallocManaged.";
}

}  // namespace

FaultExplanation explain_fault(const Fault& fault) {
  Stack stack = stack_of(fault.thread);
  Count address = fault.address;
  if (fault.is_raised) {
    const auto origin = std::find_if(stack.begin(), stack.end(),
                                     [](const Frame& frame) { return frame.fault_address != 0; });
    address = origin != stack.end() ? origin->fault_address : 0;
    if (origin != stack.end()) stack.erase(stack.begin(), origin);
  }
  const auto api = address != 0 ? services.gpu_api_at(address) : std::nullopt;
  const bool is_at_device = api.has_value();
  const std::string call = call_on(stack, fault.calls);
  if (!is_at_device && call.empty()) return {};

  std::string lines = "segmentation fault";
  const bool is_known = address != 0 || !fault.is_raised;
  if (is_known) {
    lines += text(is_at_device ? " at device address " : " at address ", hexadecimal(address));
  }
  lines += call.empty() ? " in the program's own code\n"
                        : text(" inside ", call, "\n", buffers_of(call, fault.calls, address));
  return {text(lines,
               is_at_device ? cause_at_device(call, *api)
                            : cause_on_host(stack, is_known ? address : -kHuge, fault.calls),
               "\nbacktrace:\n", listing(stack)),
          is_at_device};
}

}  // namespace sluice::explain_module
