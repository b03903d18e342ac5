// A failed call gives the bare MPI's error class, and spoils nothing that follows.
#include <catch2/catch.hpp>

#include "buffer.h"

namespace {

std::vector<int> handled;

void record_error(MPI_Comm* /*comm*/, int* code, ...) { handled.push_back(error_class(*code)); }

// MPICH raises some errors of a request on MPI_COMM_WORLD, so these tests use that communicator.
struct RecordErrors {
  RecordErrors() {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_create_errhandler(record_error, &handler);
    MPI_Comm_set_errhandler(world, handler);
    MPI_Errhandler_free(&handler);
  }
  ~RecordErrors() { MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL); }

  static void expect_error(int code, int expected) {
    REQUIRE((handled.size() == 1 || (handled.size() == 2 && bare_bug("handler called twice"))));
    // MPICH 5 returns success once a handler has run.
    REQUIRE((code == MPI_SUCCESS ? handled.back() : error_class(code)) == expected);
    handled.clear();
  }

  void expect_truncation(const std::string& way, Buffer& in) const {
    MPI_Status status;
    MPI_Request request = MPI_REQUEST_NULL;
    if (way == "Recv" || way == "Probe") {
      if (way == "Probe") {
        MPI_Probe(0, 0, world, &status);
      }
      expect_error(MPI_Recv(SPAN(in), 0, 0, world, &status), MPI_ERR_TRUNCATE);
    } else if (MPI_Message message = MPI_MESSAGE_NULL; way == "Mrecv") {
      MPI_Mprobe(0, 0, world, &message, &status);
      expect_error(MPI_Mrecv(SPAN(in), &message, &status), MPI_ERR_TRUNCATE);
    } else if (MPI_Irecv(SPAN(in), 0, 0, world, &request); way == "Wait") {
      expect_error(MPI_Wait(&request, &status), MPI_ERR_TRUNCATE);
    } else {
      expect_error(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
      REQUIRE(error_class(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
    }
  }

  const Comm world;
};

}  // namespace

TEST_CASE_METHOD(RecordErrors, "good messages follow a truncated one", "[errors]") {
  const Count limit = options.limit;
  for (const std::string way : {"Recv", "Probe", "Mrecv", "Wait", "Waitall"}) {
    for (const Count size : {limit, limit + 1, large_size(), kUnbuffered}) {
      for (const Count room : {Count{8}, limit - 1, limit, size - 1}) {
        // Sluice frees the sender of an unbuffered head that a small receive took only after a
        // wait.
        if (bare_bug("truncation after " + way) || room >= size ||
            (size == kUnbuffered && room < limit && (way != "Recv" || room != 8))) {
          continue;
        }
        step(way, size, "into", room);
        // All three start with the same bytes, so only their order tells their tails apart.
        const std::array messages{pattern(0, size), pattern(0, limit) + pattern(1, size - limit),
                                  pattern(0, limit) + pattern(2, limit)};
        for (const Stream& message : messages) {
          const bool first = &message == messages.data();
          Buffer buffer(world.rank == 1 ? Buffer(first ? room : size + limit) : Buffer(message));
          if (world.rank == 0) {
            REQUIRE(MPI_Send(SPAN(buffer), 1, 0, world) == MPI_SUCCESS);
          } else if (world.rank == 1 && first) {
            expect_truncation(way, buffer);
            buffer.expect({buffer.packed()});  // Nothing was written beyond the room.
          } else if (MPI_Status status; world.rank == 1) {
            REQUIRE(MPI_Recv(SPAN(buffer), 0, 0, world, &status) == MPI_SUCCESS);
            expect_status(status, 0, 0, std::ssize(message));
            buffer.expect({message});
          }
        }
        MPI_Barrier(world);
      }
    }
  }
}

TEST_CASE_METHOD(RecordErrors, "bad arguments to a large call keep their class", "[whole]") {
  Buffer buffer(large_size());
  Buffer other(large_size());
  const Arguments data = buffer.arguments();
  const Arguments untyped{buffer.data(), buffer.count(), MPI_DATATYPE_NULL};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  const std::vector<std::tuple<std::string, Arguments, int>> calls{
      {"Send", data + Arguments{world.size, 0, world}, MPI_ERR_RANK},
      {"Send", data + Arguments{0, -5, world}, MPI_ERR_TAG},
      {"Send", untyped + Arguments{0, 0, world}, MPI_ERR_TYPE},
      {"Isend", data + Arguments{world.size, 0, world, &request}, MPI_ERR_RANK},
      {"Send_init", data + Arguments{world.size, 0, world, &request}, MPI_ERR_RANK},
      {"Bsend", data + Arguments{world.size, 0, world}, MPI_ERR_RANK},
      {"Recv", data + Arguments{world.size, 0, world, &status}, MPI_ERR_RANK},
      {"Irecv", data + Arguments{0, -5, world, &request}, MPI_ERR_TAG},
      {"Bcast", data + Arguments{world.size, world}, MPI_ERR_ROOT},
      {"Ibcast", data + Arguments{world.size, world, &request}, MPI_ERR_ROOT},
      {"Gather", data + other.arguments() + Arguments{world.size, world}, MPI_ERR_ROOT},
      {"Allreduce", Arguments{other.data()} + data + Arguments{MPI_OP_NULL, world}, MPI_ERR_OP},
      {"Iallreduce", Arguments{other.data()} + data + Arguments{MPI_MAXLOC, world, &request},
       MPI_ERR_OP},
  };
  for (const auto& [name, arguments, expected] : calls) {
    if (bare_bug("bad argument to " + name)) {
      continue;
    }
    step(name, "wants class", expected);
    expect_error(call(name, arguments), expected);
  }
  MPI_Barrier(world);
  exchange_with_all(world);
}
