// MPI_THREAD_MULTIPLE. These are seeded too, and --rounds turns them into a soak.
#include <algorithm>
#include <barrier>
#include <catch2/catch.hpp>
#include <functional>
#include <list>
#include <thread>

#include "buffer.h"
#include "bugs.h"
#include "programs.h"

namespace {

constexpr int kThreads = 3;

void on_threads(const std::function<void(int)>& work) {
  int level = 0;
  MPI_Query_thread(&level);
  REQUIRE(level == MPI_THREAD_MULTIPLE);
  std::vector<std::jthread> threads(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads[thread] = std::jthread(work, thread);
  }
}

// Gives each thread a communicator of its own.
void on_own_comms(const std::function<void(const Comm&, int)>& work) {
  std::list<Comm> comms;
  for (int thread = 0; thread < kThreads; ++thread) {
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &made);
    comms.emplace_back(made);
  }
  on_threads([&](int thread) { work(*std::next(comms.begin(), thread), thread); });
}

}  // namespace

TEST_CASE("threads run random message programs", "[threads]") {
  on_own_comms([](const Comm& comm, int thread) {
    run_random_messages(comm, Random().fork(thread), 2 * options.rounds);
  });
}

TEST_CASE("threads run random collectives", "[threads]") {
  on_own_comms([](const Comm& comm, int thread) {
    run_random_collectives(comm, Random().fork(thread), options.rounds);
  });
}

TEST_CASE("threads run random one-sided transfers", "[threads]") {
  const bool take_turns = bare_bug("windows made or freed by several threads at once");
  std::barrier next_turn(kThreads);
  on_own_comms([&](const Comm& comm, int thread) {
    const Usher at_once = [](const auto& action) { action(); };
    const Usher in_turn = [&](const auto& action) {
      for (int turn = 0; turn < kThreads; ++turn) {
        if (turn == thread) {
          action();
        }
        next_turn.arrive_and_wait();
      }
    };
    run_random_rma(comm, Random().fork(thread), options.rounds, take_turns ? in_turn : at_once);
  });
}

TEST_CASE("threads make and free communicators", "[threads]") {
  on_own_comms([](const Comm& parent, int /*thread*/) {
    for (int round = 0; round < options.rounds / 4; ++round) {
      exchange_with_all(Comm::duplicate(parent));
    }
  });
}

// No thread knows whose message it will get, so each message's size says what it must hold.
TEST_CASE("threads race for messages with one source and tag", "[threads]") {
  const Comm world;
  on_threads([&](int thread) {
    Random random = Random().fork(world.rank * kThreads + thread);
    for (int round = 0; round < 4 * options.rounds; ++round) {
      const Count size = around_limit(random);
      Buffer out(pattern(size, size));
      Buffer in(std::max(kUnbuffered, 4 * options.limit + 1));
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Status status;
      (random.one_in(2) ? MPI_Isend : MPI_Issend)(SPAN(out), world.next(), 0, world, &request);
      const int source = random.pick<int>({world.previous(), MPI_ANY_SOURCE});
      if (MPI_Message message = MPI_MESSAGE_NULL; random.one_in(2)) {
        MPI_Mprobe(source, 0, world, &message, &status);
        in = Buffer(bytes_in(status));
        MPI_Mrecv(SPAN(in), &message, &status);
      } else {
        MPI_Recv(SPAN(in), source, 0, world, &status);
      }
      in.expect({pattern(bytes_in(status), bytes_in(status))});
      wait_for(request);
    }
  });
}

TEST_CASE("a receive moves while its thread is away and another is in Ssend", "[threads]") {
  const Comm world;
  Buffer room(large_size());
  if (world.rank == 0) {
    MPI_Request request = MPI_REQUEST_NULL;
    std::jthread sender([&] { MPI_Ssend(nullptr, 0, MPI_BYTE, 1, 1, world); });
    MPI_Recv(nullptr, 0, MPI_BYTE, 1, 2, world, MPI_STATUS_IGNORE);
    MPI_Irecv(SPAN(room), 1, 0, world, &request);
    sender.join();
    wait_for(request);
    room.expect({pattern(0, large_size())});
  } else if (world.rank == 1) {
    MPI_Probe(0, 1, world, MPI_STATUS_IGNORE);
    MPI_Send(nullptr, 0, MPI_BYTE, 0, 2, world);
    Buffer data(pattern(0, large_size()));
    MPI_Ssend(SPAN(data), 0, 0, world);
    MPI_Recv(nullptr, 0, MPI_BYTE, 0, 1, world, MPI_STATUS_IGNORE);
  }
}

TEST_CASE("floods from several threads each arrive in order", "[threads-flood]") {
  constexpr Count kMessages = 1000;
  const Comm world;
  on_threads([&](int thread) {
    std::vector<Count> message(options.limit / 4);
    const int length = static_cast<int>(message.size());
    for (Count i = 0; i < kMessages && world.rank < 2; ++i) {
      if (world.rank == 0) {
        message.back() = i;
        MPI_Send(message.data(), length, MPI_INT64_T, 1, thread, world);
      } else {
        MPI_Recv(message.data(), length, MPI_INT64_T, 0, thread, world, MPI_STATUS_IGNORE);
        expect_equal("number of the message", message.back(), i);
      }
    }
  });
}
