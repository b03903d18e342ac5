// Devices, their contexts, and each thread's stack of contexts.
#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>

#include "driver.h"

namespace standin {
namespace {

// Without a destructor, so that it outlives the exit handlers of the main thread.
thread_local std::array<CUcontext, 32> stack;
thread_local std::size_t depth = 0;

CUcontext top() { return depth == 0 ? nullptr : stack.at(depth - 1); }

void check_device(CUdevice device) {
  require(device >= 0 && device < kDevices, CUDA_ERROR_INVALID_DEVICE);
}

CUcontext primary_of(CUdevice device) {
  check_device(device);
  return contexts()[device];
}

void push(CUcontext context) {
  require(context != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  if (std::ranges::count(contexts(), context) == 0 || (!context->primary && !context->alive)) {
    die("a dead context was made current");
  }
  stack.at(depth++) = context;
}

void activate(CUcontext context) {
  context->alive = true;
  context->id = ++counter("contexts");
  context->legacy = context->streams.emplace_back(new CUstream_st{context, true, true});
}

// A primary context keeps its handle and its retains.
void reset(CUcontext context) {
  for (CUstream stream : context->streams) {
    finish(stream);
    counter("streams") -= stream->alive && !stream->implicit ? 1 : 0;
    stream->alive = false;
  }
  for (CUevent event : context->events) {
    counter("events") -= event->alive ? 1 : 0;
    event->alive = false;
  }
  remove_all_of(context);
  context->alive = false;
}

void create(CUcontext* made, CUdevice device) {
  check_device(device);
  *made = contexts().emplace_back(new CUctx_st);
  (*made)->device = device;
  activate(*made);
  push(*made);
}

}  // namespace

std::vector<CUcontext>& contexts() {
  static auto& all = *new std::vector<CUcontext>;
  while (all.size() < kDevices) {
    auto* const context = new CUctx_st;
    context->device = static_cast<CUdevice>(all.size());
    context->primary = true;
    all.push_back(context);
  }
  return all;
}

CUcontext current() {
  require(top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  require(top()->alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return top();
}

std::size_t max_pitch() { return setting("STANDIN_MAX_PITCH", INT_MAX); }

}  // namespace standin

using namespace standin;

DRIVER_CALL(cuDeviceGetCount, (int* count), { *count = kDevices; })

DRIVER_CALL(cuDeviceGet, (CUdevice * device, int ordinal), {
  check_device(ordinal);
  *device = ordinal;
})

DRIVER_CALL(cuDeviceGetName, (char* name, int room, CUdevice device), {
  check_device(device);
  std::snprintf(name, room, "Stand-in device %d", device);
})

DRIVER_CALL(cuDeviceTotalMem, (size_t * bytes, CUdevice device), {
  check_device(device);
  *bytes = total_memory();
})

DRIVER_CALL(cuDeviceGetAttribute, (int* value, CUdevice_attribute attribute, CUdevice device), {
  check_device(device);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH:
      *value = static_cast<int>(max_pitch());
      break;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      *value = 1;
      break;
    default:
      *value = 0;
  }
})

DRIVER_CALL(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice device), {
  *context = primary_of(device);
  ++(*context)->retains;
  ++counter("retains");
  if (!(*context)->alive) {
    ++counter("activations");
    activate(*context);
  }
})

DRIVER_CALL(cuDevicePrimaryCtxRelease, (CUdevice device), {
  CUcontext context = primary_of(device);
  require(context->retains > 0, CUDA_ERROR_INVALID_CONTEXT);
  --counter("retains");
  if (--context->retains == 0) {
    reset(context);
  }
})

DRIVER_CALL(cuDevicePrimaryCtxReset, (CUdevice device), { reset(primary_of(device)); })

DRIVER_CALL(cuDevicePrimaryCtxGetState, (CUdevice device, unsigned* flags, int* active), {
  *active = primary_of(device)->alive ? 1 : 0;
  *flags = 0;
})

#if CUDA_VERSION >= 13000
DRIVER_CALL(cuCtxCreate, (CUcontext * made, CUctxCreateParams*, unsigned, CUdevice device),
            { create(made, device); })
#else
DRIVER_CALL(cuCtxCreate, (CUcontext * made, unsigned, CUdevice device), { create(made, device); })
#endif

DRIVER_CALL(cuCtxDestroy, (CUcontext context), {
  require(context != nullptr && !context->primary, CUDA_ERROR_INVALID_CONTEXT);
  if (!context->alive) {
    die("a context was destroyed twice");
  }
  reset(context);
  depth -= top() == context ? 1 : 0;
})

DRIVER_CALL(cuCtxPushCurrent, (CUcontext context), { push(context); })

DRIVER_CALL(cuCtxPopCurrent, (CUcontext * popped), {
  require(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (popped != nullptr) {
    *popped = top();
  }
  --depth;
})

DRIVER_CALL(cuCtxSetCurrent, (CUcontext context), {
  depth -= depth > 0 ? 1 : 0;
  if (context != nullptr) {
    push(context);
  }
})

DRIVER_CALL(cuCtxGetCurrent, (CUcontext * context), { *context = top(); })

DRIVER_CALL(cuCtxGetDevice, (CUdevice * device), { *device = current()->device; })

DRIVER_CALL(cuCtxGetId, (CUcontext context, unsigned long long* id), {
  context = context == nullptr ? current() : context;
  require(context->alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  *id = context->id;
})
