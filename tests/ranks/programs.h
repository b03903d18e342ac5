// Seeded random programs, which the property tests run alone and the threaded tests side by side.
#pragma once

#include <functional>

#include "world.h"

// Runs the step that it is given, at a time of its own choosing.
using Usher = std::function<void(const std::function<void()>&)>;

void run_random_messages(const Comm& comm, Random shared, int batches);
void run_random_collectives(const Comm& comm, Random shared, int batches);
// The window is made and freed through `usher`.
void run_random_rma(const Comm& comm, Random shared, int epochs, const Usher& usher);
