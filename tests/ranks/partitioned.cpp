// Partitioned sends and receives.
#include <catch2/catch.hpp>

#include "buffer.h"

TEST_CASE("partitioned messages arrive, however each side cuts them", "[partitioned]") {
  const Comm world;
  constexpr int kSent = 4;
  for (const Count each : {Count{2}, options.limit / 8, large_size() / 4}) {
    for (const int received : {kSent, bare_bug("partitions cut differently") ? kSent : 2}) {
      step(kSent, "partitions of", each, "ints into", received);
      Buffer out(plain(kSent * each, MPI_INT));
      Buffer in(plain(kSent * each, MPI_INT));
      std::vector<MPI_Request> requests(2);
      call("Psend_init", {out.data(), kSent, each, MPI_INT, world.next(), 0, world, MPI_INFO_NULL,
                          requests.data()});
      call("Precv_init", {in.data(), received, kSent * each / received, MPI_INT, world.previous(),
                          0, world, MPI_INFO_NULL, &requests[1]});
      for (int pass = 0; pass < 2; ++pass) {
        const std::array listed{2};
        MPI_Startall(2, requests.data());
        // The data need not be there until its partition is declared ready.
        out.fill({pattern(world.rank + pass, out.bytes())});
        call("Pready", {3, requests[0]});
        call("Pready_range", {0, 1, requests[0]});
        call("Pready_list", {1, listed.data(), requests[0]});
        for (int partition = 0, arrived = 0; partition < received;
             partition += arrived != 0 ? 1 : 0) {
          call("Parrived", {requests[1], partition, &arrived});
        }
        in.expect({pattern(world.previous() + pass, in.bytes())});
        wait_for(requests);
      }
      for (MPI_Request& request : requests) {
        MPI_Request_free(&request);
      }
    }
  }
}

// The standard forbids this, so only Sluice's own transfers are held to it.
TEST_CASE("a split partitioned receive with room to spare reports what was sent", "[partitioned]") {
  if (!options.splits_all()) {
    return;
  }
  const Comm comm = Comm::duplicate();
  const Count sent = options.limit + 5;
  Buffer out(pattern(comm.rank, sent));
  Buffer in(2 * sent);
  MPI_Request send = MPI_REQUEST_NULL;
  MPI_Request receive = MPI_REQUEST_NULL;
  call("Psend_init", {out.data(), 1, sent, MPI_BYTE, comm.next(), 7, comm, MPI_INFO_NULL, &send});
  call("Precv_init",
       {in.data(), 2, sent, MPI_BYTE, comm.previous(), 7, comm, MPI_INFO_NULL, &receive});
  MPI_Start(&receive);
  MPI_Start(&send);
  call("Pready", {0, send});
  MPI_Status status;
  MPI_Wait(&receive, &status);
  wait_for(send);
  expect_status(status, comm.previous(), 7, sent);
  in.expect({pattern(comm.previous(), sent)});
  MPI_Request_free(&send);
  MPI_Request_free(&receive);
}
