// Makes the MPI calls of an episode, and judges what came of them.
#pragma once

#include <mpi.h>

#include <array>
#include <memory>
#include <optional>

#include "memory.h"
#include "program.h"

struct Envelope {
  int source = kNone;  // In MPI_COMM_WORLD.
  int tag = kNone;
  int bytes = 0;

  bool operator==(const Envelope&) const = default;
};

// What became of an operation on this rank.
struct Outcome {
  std::shared_ptr<Memory> memory;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Message message = MPI_MESSAGE_NULL;
  bool is_done = false;
  int attempt = 0;  // How often it was cancelled with success.
  int error = MPI_SUCCESS;
  std::optional<Envelope> probed;
  Envelope envelope;
  Bytes received;  // As it was when the receive completed.
};

struct Job {
  Rules rules;
  int rank = 0;
  std::array<MPI_Comm, kCommunicators> communicators{};
};

// Collective. Returns an outcome for each operation; of other ranks' sends, only their `attempt`.
std::vector<Outcome> play(const Job& job, const Episode& episode);

void judge(const Job& job, const Episode& episode, const std::vector<Outcome>& outcomes);

// Says what a thread is doing, in case the episode never ends.
void note_step(int thread, const std::string& text);

[[noreturn]] void fail(const std::string& text);
