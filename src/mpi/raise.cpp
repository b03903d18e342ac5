#include "mpi/raise.hpp"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "log/say.hpp"

namespace sluice {
namespace {

bool errors_are_fatal(MPI_Comm comm) {
  MPI_Errhandler handler{};
  real::Comm_get_errhandler(comm, &handler);
  const bool fatal = handler == MPI_ERRORS_ARE_FATAL;
  real::Errhandler_free(&handler);
  return fatal;
}

void explain_failure(const char* call, const Failure& failure) {
  if (!failure.explanation.empty()) explain(call, failure.explanation);
}

}  // namespace

int raise_on_comm(const char* call, MPI_Comm comm, const Failure& failure, int told) {
  if (!looks_valid(comm, MPI_COMM_NULL)) comm = MPI_COMM_WORLD;
  // Programs that handle errors truncate messages on purpose, and the MPI says nothing then.
  if (failure.error != MPI_ERR_TRUNCATE || errors_are_fatal(comm)) explain_failure(call, failure);
  real::Comm_call_errhandler(comm, told != MPI_SUCCESS ? told : failure.error);
  return failure.error;
}

int raise_on_window(const char* call, MPI_Win window, const Failure& failure) {
  explain_failure(call, failure);
  real::Win_call_errhandler(window, failure.error);
  return failure.error;
}

int raise_on_file(const char* call, MPI_File file, const Failure& failure) {
  explain_failure(call, failure);
  real::File_call_errhandler(file, failure.error);
  return failure.error;
}

void stop_job(const std::string& explanation) {
  say(explanation);
  note_explanation();
  // Launchers drop the output that they have not yet read when a job aborts.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  real::Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace sluice
