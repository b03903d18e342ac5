// Gives the last word on a job from outside it, so that even SIGKILL leaves one.
//
// The watcher holds the file of records for the ranks on this host. It is neither the job's parent
// nor its child, so input, signals and exit status stay the job's own.
#pragma once

namespace sluice::tool {

// Prints the value of _SLUICE_RECORDS, and leaves a watcher that stays until that process and all
// the ranks here have ended. Returns the exit status.
int watch_job(int command);

}  // namespace sluice::tool
