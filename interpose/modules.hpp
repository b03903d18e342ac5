// The libraries that the front loads: a back end, and the reader of the settings.
#pragma once

#include "base/link.hpp"

#pragma GCC visibility push(hidden)

namespace sluice::front {

// Opens sluice/NAME.so beside this library, so that an installed tree can be moved.
void* open_module(const char* name);

// Ask only once there is an MPI: a process without one reads no settings.
FrontSettings front_settings();

}  // namespace sluice::front

#pragma GCC visibility pop
