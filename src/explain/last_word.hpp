// What a rank says when it is ended inside an MPI call. Not for use in a signal handler.
#pragma once

#include "base/record.hpp"
#include "log/backtrace.hpp"

namespace sluice::explain_module {

struct Ending {
  enum class Kind {
    failure,     // From within: an abort or an exit.
    terminated,  // From without, as at a time limit. The call may be innocent.
    other
  };

  Kind kind;
  const char* name;
  StoppedThread thread;
  ThreadRecord calls;
};

// Also writes the report, if one was asked for.
void explain_ending(Ending ending);

}  // namespace sluice::explain_module
