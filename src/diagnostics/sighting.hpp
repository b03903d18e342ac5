// Where a thread of the program stands, as far as another can see without its help.
#pragma once

#include <pthread.h>

#include "hang/standing.hpp"
#include "log/backtrace.hpp"

namespace sluice {

// The thread that starts the MPI stands for the rank.
void note_main_thread();

// From that thread's notes and stack, which is all there is without the watchdog.
void add_sighting(hang::Standing& standing);

// Interrupts the thread with a signal, which would cut a sleep short.
Stack stack_of_thread(pthread_t thread);

// Empty while it sleeps.
Stack stack_of_main_thread();

}  // namespace sluice
