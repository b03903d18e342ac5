// Start-up, the checks that every call passes, injected failures, and the names of errors.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "driver.h"

namespace standin {
namespace {

struct Fault {
  int after;
  CUresult error;
};

// Never destroyed: calls may still arrive from the destructors of other libraries.
auto& counters = *new std::map<std::string, std::int64_t, std::less<>>;
auto& faults = *new std::map<std::string, Fault, std::less<>>;
CUresult standing_error = CUDA_ERROR_NOT_INITIALIZED;

const char* name_of(CUresult error) {
#define NAMED(code) \
  case code:        \
    return #code;
  switch (error) {
    NAMED(CUDA_SUCCESS)
    NAMED(CUDA_ERROR_INVALID_VALUE)
    NAMED(CUDA_ERROR_OUT_OF_MEMORY)
    NAMED(CUDA_ERROR_NOT_INITIALIZED)
    NAMED(CUDA_ERROR_DEINITIALIZED)
    NAMED(CUDA_ERROR_INVALID_DEVICE)
    NAMED(CUDA_ERROR_INVALID_CONTEXT)
    NAMED(CUDA_ERROR_INVALID_HANDLE)
    NAMED(CUDA_ERROR_NOT_READY)
    NAMED(CUDA_ERROR_ILLEGAL_ADDRESS)
    NAMED(CUDA_ERROR_CONTEXT_IS_DESTROYED)
    NAMED(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
    NAMED(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)
    NAMED(CUDA_ERROR_NOT_SUPPORTED)
    NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    NAMED(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    NAMED(CUDA_ERROR_UNKNOWN)
    default:
      return nullptr;
  }
}

}  // namespace

thread_local bool in_callback = false;

void die(const char* mistake) {
  std::fprintf(stderr, "stand-in driver: %s\n", mistake);
  std::abort();
}

std::int64_t& counter(std::string_view name) {
  const auto found = counters.find(name);
  return found == counters.end() ? counters[std::string(name)] : found->second;
}

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* const text = std::getenv(name);
  return text == nullptr ? otherwise : std::strtoll(text, nullptr, 10);
}

std::unique_lock<std::mutex> lock_driver() {
  static std::mutex mutex;
  if (in_callback) {
    die("a stream callback called CUDA");
  }
  return std::unique_lock(mutex);
}

CUresult admit(const char* name) {
  ++counter(name);
  ++counter("calls");
  if (standing_error != CUDA_SUCCESS) {
    return standing_error;
  }
  if (const auto fault = faults.find(name); fault != faults.end() && fault->second.after-- == 0) {
    const CUresult error = fault->second.error;
    faults.erase(fault);
    standing_error = error == CUDA_ERROR_ILLEGAL_ADDRESS ? error : CUDA_SUCCESS;
    return error;
  }
  return CUDA_SUCCESS;
}

}  // namespace standin

using namespace standin;

std::int64_t standin_count(const char* name) {
  const auto lock = lock_driver();
  return counter(name);
}

void standin_fail(const char* name, int after, CUresult error) {
  const auto lock = lock_driver();
  faults[name] = {after, error};
}

CUresult cuInit(unsigned flags) {
  if (const auto lock = lock_driver(); standing_error == CUDA_ERROR_NOT_INITIALIZED) {
    standing_error = CUDA_SUCCESS;
    std::atexit([] { standing_error = CUDA_ERROR_DEINITIALIZED; });
  }
  return enter(__func__, [&] { require(flags == 0); });
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = name_of(error);
  return *name == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

// dlsym does not see cuda.h's renaming macros, so a forgotten _v2 finds the 32-bit ABI.
#define OLD_ABI(name)               \
  void old_##name() __asm__(#name); \
  void old_##name() { die(#name " is the old ABI; use " #name "_v2"); }

OLD_ABI(cuCtxDestroy)
OLD_ABI(cuCtxPopCurrent)
OLD_ABI(cuCtxPushCurrent)
OLD_ABI(cuDevicePrimaryCtxRelease)
OLD_ABI(cuEventDestroy)
OLD_ABI(cuMemAlloc)
OLD_ABI(cuMemAllocHost)
OLD_ABI(cuMemFree)
OLD_ABI(cuMemGetAddressRange)
OLD_ABI(cuMemHostRegister)
OLD_ABI(cuMemcpy2D)
OLD_ABI(cuMemcpy2DAsync)
OLD_ABI(cuMemcpyDtoD)
OLD_ABI(cuMemcpyDtoDAsync)
OLD_ABI(cuMemcpyDtoH)
OLD_ABI(cuMemcpyDtoHAsync)
OLD_ABI(cuMemcpyHtoD)
OLD_ABI(cuMemcpyHtoDAsync)
OLD_ABI(cuStreamDestroy)

// Open MPI's CUDA components do not load without these.
#define UNSUPPORTED(name)                       \
  CUresult unsupported_##name() __asm__(#name); \
  CUresult unsupported_##name() { return CUDA_ERROR_NOT_SUPPORTED; }

UNSUPPORTED(cuDeviceCanAccessPeer)
UNSUPPORTED(cuDeviceGetPCIBusId)
UNSUPPORTED(cuIpcCloseMemHandle)
UNSUPPORTED(cuIpcGetEventHandle)
UNSUPPORTED(cuIpcGetMemHandle)
UNSUPPORTED(cuIpcOpenMemHandle_v2)
UNSUPPORTED(cuMemGetAccess)
UNSUPPORTED(cuMemGetAllocationPropertiesFromHandle)
UNSUPPORTED(cuMemPoolGetAccess)
UNSUPPORTED(cuMemRetainAllocationHandle)
UNSUPPORTED(cuPointerSetAttribute)
