// The start and the end of MPI, and processes beyond the first world. Each test is a job of its
// own.
#include <algorithm>
#include <catch2/catch.hpp>
#include <filesystem>

#include "buffer.h"
#include "programs.h"

namespace {

void exercise(const Comm& comm) {
  exchange_with_all(comm);
  if (!bare_bug("random messages between jobs")) {
    run_random_messages(comm, Random(), options.rounds);
  }
  run_random_collectives(comm, Random(), options.rounds / 4);
}

// Also tries the merged communicator, whose members come from both sides.
void exercise_and_disconnect(MPI_Comm inter, int side) {
  Comm comm(inter, side);
  MPI_Comm merged = MPI_COMM_NULL;
  exchange_with_all(comm);
  MPI_Intercomm_merge(comm, side, &merged);
  exercise(Comm(merged));
  MPI_Comm_disconnect(&comm.handle);
}

// Only Open MPI still drives Sluice inside Finalize, so this leaves nothing pending across a call.
int communicate_on_delete(MPI_Comm /*comm*/, int /*key*/, void* ran, void* /*state*/) {
  exchange_with_all(Comm());
  exchange_with_all(Comm::duplicate());
  *static_cast<bool*>(ran) = true;
  return MPI_SUCCESS;
}

}  // namespace

TEST_CASE("thread level", "[.][alone]") {
  int provided = -1;
  int queried = -1;
  int is_main = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Query_thread(&queried);
  MPI_Is_thread_main(&is_main);
  REQUIRE(provided == MPI_THREAD_FUNNELED);
  REQUIRE(queried == MPI_THREAD_FUNNELED);
  REQUIRE(is_main != 0);
  exchange_with_all(Comm());
  MPI_Finalize();
}

TEST_CASE("callback in Finalize", "[.][alone]") {
  MPI_Init(nullptr, nullptr);
  int key = MPI_KEYVAL_INVALID;
  bool ran = false;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, communicate_on_delete, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, &ran);
  MPI_Finalize();
  REQUIRE(ran);
}

TEST_CASE("sends left to Finalize", "[.][alone]") {
  MPI_Init(nullptr, nullptr);
  const Comm world;
  Buffer buffer(pattern(0, kUnbuffered));
  std::string room(kUnbuffered + MPI_BSEND_OVERHEAD, '\0');
  if (MPI_Request request = MPI_REQUEST_NULL; world.rank == 0) {
    MPI_Buffer_attach(room.data(), static_cast<int>(room.size()));
    MPI_Bsend(SPAN(buffer), 1, 0, world);
    MPI_Isend(SPAN(buffer), 1, 0, world, &request);
    MPI_Request_free(&request);
  }
  for (int message = 0; world.rank == 1 && message < 2; ++message) {
    buffer.fill({});
    MPI_Recv(SPAN(buffer), 0, 0, world, MPI_STATUS_IGNORE);
    buffer.expect({pattern(0, kUnbuffered)});
  }
  MPI_Finalize();
}

TEST_CASE("spawn", "[.][alone]") {
  MPI_Init(nullptr, nullptr);
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_get_parent(&inter);
  const bool is_child = inter != MPI_COMM_NULL;
  if (!is_child) {
    // The harness preloads the ranks, not the launcher, so the children need telling.
    std::vector<std::string> words{"LD_PRELOAD=" + environment("LD_PRELOAD", ""),
                                   std::filesystem::read_symlink("/proc/self/exe"),
                                   "--reporter=ranks", "spawn"};
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    MPI_Comm_spawn("env", arguments.data(), 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                   MPI_ERRCODES_IGNORE);
  }
  exercise_and_disconnect(inter, is_child ? 1 : 0);
  exchange_with_all(Comm());
  MPI_Finalize();
}

TEST_CASE("connect", "[.][alone]") {
  MPI_Init(nullptr, nullptr);
  const int rank = Comm().rank;
  std::array<char, 4096> port{};  // MPI_MAX_PORT_NAME differs between the versions of one ABI.
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port.data());
  }
  MPI_Bcast(port.data(), port.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  (rank % 2 == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port.data(), MPI_INFO_NULL, 0, half, &inter);
  exercise_and_disconnect(inter, rank % 2);
  if (rank == 0) {
    MPI_Close_port(port.data());
  }
  MPI_Comm_free(&half);
  MPI_Finalize();
}

TEST_CASE("session", "[.][alone]") {
  MPI_Comm session = MPI_COMM_NULL;  // Older headers lack MPI_Session, which has the same form.
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm made = MPI_COMM_NULL;
  call("Session_init", {MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session});
  call("Group_from_session_pset", {session, "mpi://WORLD", &group});
  call("Comm_create_from_group", {group, "ranks", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made});
  MPI_Group_free(&group);
  {
    // Buffer cannot serve here: without MPI_Init there is no MPI_COMM_SELF to pack with.
    const Comm comm(made);
    const Comm copy = Comm::duplicate(comm);
    Stream data = pattern(comm.rank, large_size());
    const int size = static_cast<int>(data.size());
    MPI_Sendrecv_replace(data.data(), size, MPI_BYTE, comm.next(), 0, comm.previous(), 0, comm,
                         MPI_STATUS_IGNORE);
    REQUIRE(data.compare(pattern(comm.previous(), size)) == 0);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(data.data(), size, MPI_BYTE, 1, copy, &request);
    wait_for(request);
    REQUIRE(data.compare(pattern(0, size)) == 0);
  }
  call("Session_finalize", {&session});
}
