// A PMPI interposer that sits behind Sluice and plays a transport with a ceiling.
//
//   TRANSPORT_CEILING     the most bytes that a call may move between two ranks; unset, any
//   TRANSPORT_MODE        above the ceiling, "refuse" ends the process, "hang" never returns, and
//                         "error" returns MPI_ERR_OTHER
//   TRANSPORT_JUDGE_ROOM  when set, the room in a receive counts like the size of a send
//   TRANSPORT_REPORT      a file to which each process appends "call count largest" lines at exit
#pragma once

#include <cstdint>

// This process's totals so far. A test finds them with dlsym(RTLD_DEFAULT, "transport_totals").
struct TransportTotals {
  std::int64_t calls;
  std::int64_t largest;
};

extern "C" TransportTotals transport_totals();
