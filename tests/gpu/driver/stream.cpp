// Streams and events. Work runs only when something waits for it, or for work that must follow it.
#include <algorithm>
#include <random>
#include <thread>
#include <utility>

#include "driver.h"

namespace standin {
namespace {

constexpr int kRefusals = 3;  // How often a query says NOT_READY before the work is run.

std::uint64_t last_ticket = 0;

enum class Capture { none, under_way, spoilt };
Capture capture = Capture::none;
CUstream captured = nullptr;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

std::vector<CUstream> busy_streams(CUcontext context) {
  static std::minstd_rand random(setting("STANDIN_SEED", 1));
  std::vector<CUstream> busy;
  std::ranges::copy_if(context->streams, std::back_inserter(busy),
                       [](CUstream stream) { return !stream->queue.empty(); });
  std::ranges::shuffle(busy, random);
  return busy;
}

// The legacy stream and the blocking streams of its context wait for each other's earlier work.
void finish_predecessors(CUstream stream, std::uint64_t ticket) {
  if (stream == stream->context->legacy) {
    for (CUstream other : busy_streams(stream->context)) {
      if (other != stream && other->blocking) {
        finish(other, ticket);
      }
    }
  } else if (stream->blocking) {
    finish(stream->context->legacy, ticket);
  }
}

bool pending(CUstream stream, std::uint64_t ticket) {
  return stream != nullptr && !stream->queue.empty() && stream->queue.front().ticket <= ticket;
}

void await(CUstream stream, std::uint64_t ticket, int* refusals = nullptr) {
  forbid_during_capture();
  if (pending(stream, ticket)) {
    require(refusals == nullptr || (*refusals)-- <= 0, CUDA_ERROR_NOT_READY);
    finish(stream, ticket);
  }
}

CUstream of_this_thread(CUcontext context) {
  static auto& all = *new std::map<std::pair<std::thread::id, CUcontext>, CUstream>;
  CUstream& stream = all[{std::this_thread::get_id(), context}];
  if (stream == nullptr || !stream->alive) {
    stream = context->streams.emplace_back(new CUstream_st{context, true, true});
  }
  return stream;
}

CUevent resolve(CUevent event) {
  require(event != nullptr, CUDA_ERROR_INVALID_HANDLE);
  if (!event->alive) {
    die("a dead event was used");
  }
  return event;
}

}  // namespace

CUstream resolve(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) {
    return current()->legacy;
  }
  if (handle == CU_STREAM_PER_THREAD) {
    return of_this_thread(current());
  }
  if (!handle->alive) {
    die("a dead stream was used");
  }
  return handle;
}

void enqueue(CUstream stream, Work work) {
  if (stream == captured) {
    die("work was added to the program's graph");
  }
  work.ticket = ++last_ticket;
  counter("pending copies") += work.target.bytes > 0 ? 1 : 0;
  stream->refusals = kRefusals;
  stream->queue.push_back(std::move(work));
}

void finish(CUstream stream, std::uint64_t ticket) {
  while (pending(stream, ticket)) {
    finish_predecessors(stream, stream->queue.front().ticket);
    const Work work = std::move(stream->queue.front());
    stream->queue.pop_front();
    counter("pending copies") -= work.target.bytes > 0 ? 1 : 0;
    work.run();
  }
}

void finish_before_freeing(Range range) {
  for (CUcontext context : contexts()) {
    for (CUstream stream : busy_streams(context)) {
      for (const Work& work : stream->queue) {
        if (work.source.meets(range) || work.target.meets(range)) {
          die("memory was freed with a copy pending");
        }
      }
    }
  }
  // "Synchronous" copies that returned early are the driver's own business.
  for (CUcontext context : contexts()) {
    if (context->alive) {
      finish(context->legacy);
    }
  }
}

void forbid_during_capture() {
  if (capture != Capture::none && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
    capture = Capture::spoilt;
    require(false, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

}  // namespace standin

using namespace standin;

DRIVER_CALL(cuStreamCreate, (CUstream * made, unsigned flags), {
  require(flags <= CU_STREAM_NON_BLOCKING);
  CUcontext context = current();
  *made = context->streams.emplace_back(new CUstream_st{context, flags == CU_STREAM_DEFAULT});
  ++counter("streams");
})

// Its work still runs.
DRIVER_CALL(cuStreamDestroy, (CUstream stream), {
  require(resolve(stream) == stream, CUDA_ERROR_INVALID_HANDLE);
  stream->alive = false;
  --counter("streams");
  if (stream->queue.empty()) {
    std::erase(stream->context->streams, stream);
  }
})

DRIVER_CALL(cuStreamQuery, (CUstream handle), {
  CUstream stream = resolve(handle);
  await(stream, last_ticket, &stream->refusals);
})

DRIVER_CALL(cuStreamSynchronize, (CUstream handle), {
  CUstream stream = resolve(handle);
  enqueue(stream, {});
  await(stream, last_ticket);
})

DRIVER_CALL(cuCtxSynchronize, (), {
  for (CUstream stream : busy_streams(current())) {
    await(stream, last_ticket);
  }
})

DRIVER_CALL(cuLaunchHostFunc, (CUstream stream, CUhostFn callback, void* argument), {
  enqueue(resolve(stream), {[callback, argument] {
            in_callback = true;
            callback(argument);
            in_callback = false;
          }});
})

DRIVER_CALL(cuEventCreate, (CUevent * made, unsigned), {
  CUcontext context = current();
  *made = context->events.emplace_back(new CUevent_st{context});
  ++counter("events");
})

DRIVER_CALL(cuEventDestroy, (CUevent event), {
  resolve(event)->alive = false;
  --counter("events");
  std::erase(event->context->events, event);
})

DRIVER_CALL(cuEventRecord, (CUevent event, CUstream handle), {
  CUstream stream = resolve(handle);
  require(resolve(event)->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
  enqueue(stream, {});
  *event = {event->context, true, kRefusals, stream, last_ticket};
})

DRIVER_CALL(cuEventQuery, (CUevent event), {
  resolve(event);
  await(event->stream, event->ticket, &event->refusals);
})

DRIVER_CALL(cuEventSynchronize, (CUevent event), {
  resolve(event);
  await(event->stream, event->ticket);
})

DRIVER_CALL(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned), {
  enqueue(resolve(stream), {[record = *resolve(event)] { finish(record.stream, record.ticket); }});
})

// A capture records nothing here. It only forbids, to every thread, what a real one forbids.
DRIVER_CALL(cuStreamBeginCapture, (CUstream stream, CUstreamCaptureMode mode), {
  require(resolve(stream) != current()->legacy && mode == CU_STREAM_CAPTURE_MODE_GLOBAL,
          CUDA_ERROR_NOT_SUPPORTED);
  capture = Capture::under_way;
  captured = resolve(stream);
})

DRIVER_CALL(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus* status), {
  *status =
      resolve(stream) == captured ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
})

DRIVER_CALL(cuStreamEndCapture, (CUstream stream, CUgraph* graph), {
  require(resolve(stream) == std::exchange(captured, nullptr));
  *graph = nullptr;
  require(std::exchange(capture, Capture::none) == Capture::under_way,
          CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
})

DRIVER_CALL(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode),
            { std::swap(*mode, capture_mode); })
