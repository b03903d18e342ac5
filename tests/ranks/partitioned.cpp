// Partitioned sends and receives.
#include <catch2/catch.hpp>

#include "buffer.h"

TEST_CASE("partitioned messages arrive, however each side cuts them", "[partitioned]") {
  const Comm world;
  constexpr int kSent = 4;
  for (const Count each : {Count{2}, options.limit / 8, large_size() / 4}) {
    for (const int received : {kSent, 2}) {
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
