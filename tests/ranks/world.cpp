#include "world.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

std::string environment(const char* name, const char* otherwise) {
  const char* const text = std::getenv(name);
  return text == nullptr ? otherwise : text;
}

const Options options{std::stoll(environment("RANKS_LIMIT", "256")),
                      std::stoi(environment("RANKS_ROUNDS", "20")),
                      std::stoull(environment("RANKS_SEED", "1")),
                      environment("RANKS_LIBRARY", ""),
                      environment("LD_PRELOAD", "").find("libsluice") != std::string::npos,
                      !environment("RANKS_ONLY_GPU_LIMIT", "").empty()};

Count bytes_in(const MPI_Status& status) {
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  return bytes;
}

void expect_status(const MPI_Status& status, int source, int tag, Count bytes) {
  expect_equal("source", status.MPI_SOURCE, source);
  expect_equal("tag", status.MPI_TAG, tag);
  expect_equal("bytes received", bytes_in(status), bytes);
}

int error_class(int code) {
  int result = 0;
  MPI_Error_class(code, &result);
  return result;
}

void wait_for(MPI_Request& request) { MPI_Wait(&request, MPI_STATUS_IGNORE); }

void wait_for(std::vector<MPI_Request>& requests) {
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

// A counter, mixed by multiplying and folding.
std::uint64_t Random::next() {
  constexpr std::uint64_t kOdd = 0xd1342543de82ef95;
  std::uint64_t mixed = state_ += kOdd;
  for (int pass = 0; pass < 3; ++pass) {
    mixed = (mixed ^ (mixed >> 31)) * kOdd;
  }
  return mixed ^ (mixed >> 31);
}

Random Random::fork(std::uint64_t salt) const {
  return Random(Random(state_ ^ Random(salt).next()).next());
}

std::vector<int> Random::permutation(int size) {
  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  for (int i = 1; i < size; ++i) {
    std::swap(order[i], order[below(i + 1)]);
  }
  return order;
}

std::vector<Count> edge_sizes() {
  const Count limit = options.limit;
  return {0, 1, limit - 1, limit, limit + 1, 2 * limit, large_size(), kUnbuffered};
}

Count large_size() { return 3 * options.limit + 17; }

Count tiny(Random& random) { return random.below(9); }

Count above_limit(Random& random) { return options.limit + 32 + random.below(2 * options.limit); }

Count around_limit(Random& random) {
  const Count limit = options.limit;
  const Count share = limit / (2 + random.below(6));  // Where a collective's total meets the limit.
  const Count many_chunks = std::min(70 * limit, kUnbuffered);
  const Count anywhere = random.below(4 * limit);
  const Count centre = random.pick<Count>({0, share, share, limit, limit, 2 * limit, anywhere});
  return random.one_in(16) ? many_chunks : std::max<Count>(0, centre + random.below(3) - 1);
}

Comm::Comm(MPI_Comm comm, int group) : handle(comm), side(group) {
  int is_inter = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  MPI_Comm_test_inter(comm, &is_inter);
  inter = is_inter != 0;
  (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &peers);
  kind = inter ? "bridge" : (size == 1 ? "self" : "group");
}

Comm::~Comm() {
  if (handle != MPI_COMM_WORLD && handle != MPI_COMM_SELF && handle != MPI_COMM_NULL) {
    MPI_Comm_free(&handle);
  }
}

Comm Comm::duplicate(MPI_Comm comm) {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &made);
  return Comm(made);
}

Comm Comm::reversed() {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -Comm().rank, &made);
  return Comm(made);
}

Comm Comm::bridge() {
  const int side = Comm().rank % 3 == 1 ? 1 : 0;
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, side, 0, &made);
  const Comm group(made);
  MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, 1 - side, 0, &made);
  return Comm(made, side);
}
