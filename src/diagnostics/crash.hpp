// Explains a segmentation fault inside an MPI call or at a device address. The signal handler only
// hands the fault to the explainer, and passes the signal on.
#pragma once

#include "base/lifetime.hpp"
#include "base/link.hpp"

namespace sluice {

// Call once, after the MPI has installed its own handlers: some install none where they find one.
void start_explaining();

// Before the MPI takes its handlers away, and perhaps unloads them.
void stop_explaining();

// Names the program's call while the engine makes others for it.
class InEngine : Immovable {
 public:
  explicit InEngine(const char* call)
      : note_(sluice_thread_notes()->call_in_engine), outer_(note_) {
    if (outer_ == nullptr) note_ = call;
  }
  ~InEngine() { note_ = outer_; }

 private:
  const char*& note_;
  const char* outer_;
};

}  // namespace sluice
