// A job whose messages grow fourfold, and the ways in which it can end early.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>

#include "scenario.hpp"

namespace solver {

constexpr int kLargest = 1600 << 10;
char data[kLargest];

[[gnu::noinline]] void exchange(int rank, int bytes) {
  if (rank == 0) MPI_Send(data, bytes, MPI_BYTE, 1, 5, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(data, kLargest, MPI_BYTE, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
}

void grow(int rank) {
  MPI_Bcast(data, 12, MPI_BYTE, 0, MPI_COMM_WORLD);
  for (int bytes = kLargest / 16; bytes <= kLargest; bytes *= 4) exchange(rank, bytes);
}

// As at a time limit.
void terminate_soon() {
  static sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGTERM;
  timer_t timer{};
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  const itimerspec soon{{}, {1, 0}};
  timer_settime(timer, 0, &soon, nullptr);
}

void grow_until_terminated(int rank) {
  terminate_soon();
  grow(rank);
}

void wait_until_terminated(int rank) {
  for (int bytes = kLargest / 16; rank == 0 && bytes <= kLargest; bytes *= 4) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Issend(data, bytes, MPI_BYTE, 1, 5, MPI_COMM_WORLD, &request);
    if (bytes > kLargest / 16) terminate_soon();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Recv(data, kLargest, MPI_BYTE, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void healthy_until_terminated(int rank) {
  grow(rank);
  terminate_soon();
  if (rank == 0) pause();
  MPI_Barrier(MPI_COMM_WORLD);
}

void fatal_error(int rank) {
  grow(rank);
  if (rank == 0) MPI_Send(data, 3, MPI_INT, 99, 0, MPI_COMM_WORLD);
}

template <void (*End)()>
void grow_and(int rank) {
  grow(rank);
  if (rank == 0) End();
}

void abort_job() { MPI_Abort(MPI_COMM_WORLD, 3); }
void leave() { std::exit(3); }
void terminate() { std::raise(SIGTERM); }
void interrupt() { std::raise(SIGINT); }
void fault() { std::exit(*std::getenv("A_VARIABLE_THAT_IS_UNSET")); }

void handle(int signal) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, "handler ran\n", 12);
  const char how = *std::getenv("HANDLER");
  if (how == 'e') _exit(7);
  if (how != 'r') return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// It calls the handler that it found, if there was one, and goes on.
void chain_and_go_on(int /*rank*/) {
  static void (*found)(int) = std::signal(SIGTERM, [](int signal) {
    if (found != SIG_DFL) found(signal);
  });
  std::raise(SIGTERM);
}

}  // namespace solver

int main(int /*argc*/, char** argv) {
  using namespace solver;
  if (std::getenv("HANDLER") != nullptr) std::signal(SIGTERM, handle);
  return run_scenario(argv[1], {{"grow", grow},
                                {"grow_until_terminated", grow_until_terminated},
                                {"wait_until_terminated", wait_until_terminated},
                                {"healthy_until_terminated", healthy_until_terminated},
                                {"fatal_error", fatal_error},
                                {"chain_and_go_on", chain_and_go_on},
                                {"abort", grow_and<abort_job>},
                                {"exit", grow_and<leave>},
                                {"terminate", grow_and<terminate>},
                                {"interrupt", grow_and<interrupt>},
                                {"fault", grow_and<fault>}});
}
