// Seeded random programs, which the property tests run alone and the threaded tests side by side.
#pragma once

#include "world.h"

void run_random_messages(const Comm& comm, Random shared, int batches);
void run_random_collectives(const Comm& comm, Random shared, int batches);
void run_random_rma(const Comm& comm, Random shared, int epochs);
