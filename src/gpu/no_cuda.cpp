// Built in place of cuda.cpp when there are no CUDA headers. No driver is ever bound, so no memory
// is device memory and no stream is ever made.
#include "gpu/cuda.hpp"

namespace sluice::gpu {

const bool kServesCuda = false;

bool bind_driver(void* /*library*/) { return false; }
Place locate(Count /*address*/) { return {}; }

struct Stream::State {};

Stream::Stream(const Place& place) : place_(place) {}
Stream::~Stream() = default;
void Stream::copy(const Rectangle& /*rectangle*/, Direction /*direction*/) {}
void Stream::wait() {}
bool Stream::pin(void* /*memory*/, Count /*size*/, const Place& /*place*/) { return false; }

Event::Event(Stream& /*stream*/) {}
Event::~Event() = default;
bool Event::has_passed() { return event_ == nullptr; }
void Event::wait() {}

}  // namespace sluice::gpu
