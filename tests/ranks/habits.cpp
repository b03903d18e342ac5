// What real programs do and MPIs put up with, whether or not the standard asks them to.
#include <catch2/catch.hpp>

#include "buffer.h"

TEST_CASE("pending receives may share one buffer, as in bandwidth benchmarks", "[requests]") {
  constexpr int kWindow = 16;
  const Comm comm = Comm::duplicate();
  const auto length = [](int message) { return options.limit + 3 * Count{message}; };
  Buffer data(pattern(1, length(kWindow)));
  Buffer room(length(kWindow));
  std::vector<MPI_Request> receives(kWindow);
  std::vector<MPI_Request> sends(kWindow);
  for (int i = 0; i < kWindow; ++i) {
    MPI_Irecv(SPAN(room), comm.previous(), 0, comm, &receives[i]);
  }
  for (int i = 0; i < kWindow; ++i) {
    MPI_Isend(data.data(), static_cast<int>(length(i)), MPI_BYTE, comm.next(), 0, comm, &sends[i]);
  }
  std::vector<MPI_Status> statuses(kWindow);
  MPI_Waitall(kWindow, receives.data(), statuses.data());
  wait_for(sends);
  for (int i = 0; i < kWindow; ++i) {
    expect_status(statuses[i], comm.previous(), 0, length(i));
  }
  room.expect({pattern(1, length(kWindow - 1))});
}

TEST_CASE("no rank runs a whole collective ahead of one that is late", "[collectives]") {
  // Only chunks this small are sent without waiting for their receiver.
  if (!options.under_sluice || options.limit > 1024) {
    return;
  }
  const Comm comm = Comm::duplicate();
  for (const std::string name : {"Bcast", "Reduce", "Scan"}) {
    step(name, "with a late rank");
    Buffer data(1500 * options.limit);
    Buffer result(data.bytes());
    // The first rank only sends, and reports when it is through. The last gives it time to.
    const double start = MPI_Wtime();
    int is_through = 0;
    while (comm.rank == comm.last() && is_through == 0 && MPI_Wtime() < start + 0.3) {
      MPI_Iprobe(0, 0, comm, &is_through, MPI_STATUS_IGNORE);
    }
    CHECK(is_through == 0);
    if (name == "Bcast") {
      MPI_Bcast(SPAN(data), 0, comm);
    } else if (name == "Reduce") {
      MPI_Reduce(data.data(), SPAN(result), MPI_BOR, comm.last(), comm);
    } else {
      MPI_Scan(data.data(), SPAN(result), MPI_BOR, comm);
    }
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, comm.previous(), 0, nullptr, 0, MPI_BYTE, comm.next(), 0,
                 comm, MPI_STATUS_IGNORE);
  }
}
