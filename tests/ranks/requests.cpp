// Completing, cancelling and freeing requests, and freeing what they use.
#include <algorithm>
#include <catch2/catch.hpp>
#include <numeric>

#include "buffer.h"

namespace {

using Requests = std::vector<MPI_Request>;

// What one call of a Wait or Test form reported: the index and status of each finished request.
using Finished = std::vector<std::pair<int, MPI_Status>>;

Finished poll(const std::string& name, Requests& requests, const std::vector<bool>& pending) {
  const int size = static_cast<int>(requests.size());
  std::vector<MPI_Status> statuses(size);
  std::vector<int> indices(size);
  int done = 1;
  int number = 1;
  const Arguments all{size, requests.data()};
  const Arguments flag = name.starts_with("Wait") ? Arguments{} : Arguments{&done};
  const Arguments status{statuses.data()};
  if (name.ends_with("all")) {
    call(name, all + flag + status);
    number = size;
    std::iota(indices.begin(), indices.end(), 0);
  } else if (name.ends_with("any")) {
    call(name, all + Arguments{indices.data()} + flag + status);
  } else if (name.ends_with("some")) {
    call(name, all + Arguments{&number, indices.data()} + status);
  } else {
    indices[0] = static_cast<int>(std::ranges::find(pending, true) - pending.begin());
    MPI_Request& request = requests[indices[0]];
    call(name, Arguments{name == "Request_get_status" ? Word(request) : &request} + flag + status);
  }
  REQUIRE(number != MPI_UNDEFINED);
  Finished finished;
  for (int i = 0; done != 0 && i < number; ++i) {
    finished.emplace_back(indices[i], statuses[i]);
  }
  return finished;
}

bool was_cancelled(MPI_Request& request) {
  MPI_Status status;
  int cancelled = 0;
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

}  // namespace

TEST_CASE("every Wait and Test form reports whole messages", "[requests]") {
  const Comm world;
  const std::vector<Count> sizes = edge_sizes();
  const int messages = static_cast<int>(sizes.size());
  for (const std::string name :
       {"Wait", "Waitall", "Waitany", "Waitsome", "Test", "Testall", "Testany", "Testsome",
        "Request_get_status", "Request_get_status_all", "Request_get_status_any",
        "Request_get_status_some"}) {
    if (!available(name)) {
      continue;
    }
    step(name);
    // Receives, of which every other one is persistent; then sends, a broadcast, and two idlers.
    Requests requests(2 * messages + 3, MPI_REQUEST_NULL);
    std::vector<bool> pending(requests.size(), true);
    std::vector<Buffer> in;
    std::vector<Buffer> out;
    for (int i = 0; i < messages; ++i) {
      in.emplace_back(sizes[i] + large_size());
      out.emplace_back(pattern(i, sizes[i]));
      (i % 2 == 0 ? MPI_Irecv : MPI_Recv_init)(SPAN(in[i]), MPI_ANY_SOURCE, i, world, &requests[i]);
      if (i % 2 != 0) {
        MPI_Startall(1, &requests[i]);
      }
      MPI_Isend(SPAN(out[i]), world.next(), i, world, &requests[messages + i]);
    }
    Buffer shared(plain(large_size()), pattern(0, world.rank == 0 ? large_size() : 0));
    MPI_Ibcast(SPAN(shared), 0, world, &requests[requests.size() - 3]);
    MPI_Send_init(SPAN(shared), 0, 0, world, &requests.back());
    pending[requests.size() - 2] = pending[requests.size() - 1] = false;

    while (std::ranges::count(pending, true) > 0) {
      for (const auto& [index, status] : poll(name, requests, pending)) {
        if (!pending.at(index)) {
          REQUIRE(name.ends_with("all"));
          continue;
        }
        pending[index] = false;
        if (index < messages) {
          expect_status(status, world.previous(), index, sizes[index]);
          in[index].expect({pattern(index, sizes[index])});
        }
        if (MPI_Status again; name.starts_with("Request_get_status")) {
          REQUIRE(requests[index] != MPI_REQUEST_NULL);
          MPI_Wait(&requests[index], &again);
          REQUIRE((index >= messages || bytes_in(again) == sizes[index] ||
                   bare_bug("Wait after Request_get_status")));
        }
        REQUIRE((requests[index] != MPI_REQUEST_NULL) == (index < messages && index % 2 != 0));
      }
    }
    shared.expect({pattern(0, large_size())});

    int index = 0;
    MPI_Waitany(static_cast<int>(requests.size()), requests.data(), &index, MPI_STATUS_IGNORE);
    REQUIRE(index == MPI_UNDEFINED);
    for (MPI_Request& request : requests) {
      if (MPI_Status empty; request != MPI_REQUEST_NULL) {
        MPI_Wait(&request, &empty);
        expect_status(empty, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
        MPI_Request_free(&request);
      }
    }
  }
}

TEST_CASE("a Testall that fails completes nothing", "[requests]") {
  const Comm world;
  Buffer out(pattern(1, large_size()));
  std::vector<Buffer> in(2, Buffer(large_size()));
  Requests requests(2);
  std::vector<MPI_Status> statuses(2);
  for (const int tag : {0, 1}) {
    MPI_Irecv(SPAN(in[tag]), world.previous(), tag, world, &requests[tag]);
  }
  const Requests posted = requests;
  for (const int tag : {0, 1}) {
    int done = 0;
    MPI_Testall(2, requests.data(), &done, statuses.data());
    REQUIRE((done == 0 && requests == posted));
    MPI_Barrier(world);
    MPI_Ssend(SPAN(out), world.next(), tag, world);
  }
  MPI_Waitall(2, requests.data(), statuses.data());
  for (const int tag : {0, 1}) {
    expect_status(statuses[tag], world.previous(), tag, large_size());
    in[tag].expect({out.packed()});
  }
}

TEST_CASE("one persistent receive takes messages of changing size", "[requests]") {
  const Comm world;
  Buffer in(std::max(kUnbuffered, large_size()));
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Recv_init(SPAN(in), MPI_ANY_SOURCE, MPI_ANY_TAG, world, &request);
  const std::vector<Count> sizes = edge_sizes();
  for (const int i : Random().permutation(static_cast<int>(sizes.size()))) {
    step(sizes[i]);
    Buffer out(pattern(i, sizes[i]));
    MPI_Status status;
    in.fill({});
    MPI_Start(&request);
    MPI_Send(SPAN(out), world.next(), i, world);
    MPI_Wait(&request, &status);
    expect_status(status, world.previous(), i, sizes[i]);
    in.expect({out.packed()});
  }
  MPI_Request_free(&request);
}

TEST_CASE("a cancelled receive takes nothing, and a matched one takes all", "[requests]") {
  const Comm world;
  for (const bool persistent : {false, true}) {
    step(persistent ? "Recv_init" : "Irecv");
    Buffer out(pattern(1, large_size()));
    Buffer in(large_size());
    MPI_Request request = MPI_REQUEST_NULL;
    if (persistent) {
      MPI_Recv_init(SPAN(in), world.previous(), 0, world, &request);
    }
    for (const bool matched : {false, true}) {
      persistent ? MPI_Start(&request) : MPI_Irecv(SPAN(in), world.previous(), 0, world, &request);
      if (matched) {
        MPI_Ssend(SPAN(out), world.next(), 0, world);
      }
      MPI_Barrier(world);
      REQUIRE(was_cancelled(request) == !matched);
      in.expect({matched ? out.packed() : Stream()});
      MPI_Barrier(world);
    }
    if (persistent) {
      MPI_Request_free(&request);
    }
  }
}

TEST_CASE("a send is either cancelled or delivered, and the next one is whole", "[requests]") {
  if (bare_bug("Cancel of a send")) {
    return;
  }
  const Comm world;
  for (const Count size : edge_sizes()) {
    step(size);
    Buffer first(pattern(1, size));
    Buffer second(pattern(1, size + 1));
    int cancelled = 0;
    if (MPI_Request request = MPI_REQUEST_NULL; world.rank == 0) {
      MPI_Isend(SPAN(first), 1, 0, world, &request);
      cancelled = was_cancelled(request) ? 1 : 0;
      MPI_Send(SPAN(second), 1, 0, world);
    }
    int received = 0;
    for (Count got = 0; world.rank == 1 && got <= size; ++received) {
      Buffer in(size + 1);
      MPI_Status status;
      MPI_Recv(SPAN(in), 0, 0, world, &status);
      got = bytes_in(status);
      REQUIRE(got >= size);
      in.expect({pattern(1, got)});
    }
    int accounted = cancelled + received;
    MPI_Allreduce(MPI_IN_PLACE, &accounted, 1, MPI_INT, MPI_SUM, world);
    REQUIRE(accounted == 2);
  }
}

TEST_CASE("a freed send still arrives", "[requests]") {
  const Comm world;
  for (const bool persistent : {false, true}) {
    for (const Count size : edge_sizes()) {
      step(persistent ? "Send_init" : "Isend", size);
      Buffer out(pattern(world.rank, size));
      Buffer in(size);
      MPI_Request request = MPI_REQUEST_NULL;
      (persistent ? MPI_Send_init : MPI_Isend)(SPAN(out), world.next(), 0, world, &request);
      if (persistent) {
        MPI_Start(&request);
      }
      MPI_Request_free(&request);
      REQUIRE(request == MPI_REQUEST_NULL);
      MPI_Recv(SPAN(in), world.previous(), 0, world, MPI_STATUS_IGNORE);
      in.expect({pattern(world.previous(), size)});
      MPI_Barrier(world);
    }
  }
}

TEST_CASE("types and communicators can be freed while a message is pending", "[requests]") {
  Random random;
  for (const Count size : edge_sizes()) {
    step(size);
    Comm comm = Comm::reversed();
    Buffer out(random_layout(random, MPI_BYTE, size), pattern(comm.rank, size));
    Buffer in(random_layout(random, MPI_BYTE, size));
    Requests requests(2);
    MPI_Irecv(SPAN(in), MPI_ANY_SOURCE, 0, comm, requests.data());
    in.free_types();
    MPI_Barrier(comm);
    MPI_Isend(SPAN(out), comm.next(), 0, comm, &requests[1]);
    out.free_types();
    MPI_Comm_free(&comm.handle);
    // These may well take the handles that were just freed.
    const Type usurper = Type::made_by("Type_vector", {2, 1, 3, MPI_INT});
    const Comm successor = Comm::duplicate();
    std::vector<MPI_Status> statuses(2);
    MPI_Waitall(2, requests.data(), statuses.data());
    expect_status(statuses[0], comm.previous(), 0, size);
    in.expect({pattern(comm.previous(), size)});
  }
}

TEST_CASE("hundreds of split messages can be pending at once", "[requests]") {
  const Comm world;
  const Count size = options.limit + 100;
  const int messages = static_cast<int>(std::min<Count>(600, 4'000'000 / size));
  std::vector<Buffer> out;
  std::vector<Buffer> in(messages, Buffer(size));
  Requests requests(Count{2} * messages);
  for (int i = 0; i < messages; ++i) {
    out.emplace_back(pattern(i, size));
    MPI_Issend(SPAN(out[i]), world.next(), i, world, &requests[i]);
  }
  MPI_Barrier(world);
  for (int i = messages - 1; i >= 0; --i) {
    MPI_Irecv(SPAN(in[i]), world.previous(), i, world, &requests[messages + i]);
  }
  wait_for(requests);
  for (int i = 0; i < messages; ++i) {
    in[i].expect({pattern(i, size)});
  }
}

TEST_CASE("a look at any of several null requests gives an empty status", "[requests]") {
  if (!available("Request_get_status_any")) {
    return;
  }
  Requests requests(3, MPI_REQUEST_NULL);
  MPI_Status status{};
  status.MPI_ERROR = MPI_ERR_OTHER;
  int index = 0;
  int flag = 0;
  call("Request_get_status_any", {3, requests.data(), &index, &flag, &status});
  CHECK(flag != 0);
  CHECK(index == MPI_UNDEFINED);
  CHECK(status.MPI_ERROR == MPI_SUCCESS);
  expect_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
}
