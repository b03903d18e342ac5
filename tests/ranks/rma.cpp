// One-sided transfers: every call, on every kind of window, under every kind of synchronisation.
#include <algorithm>
#include <catch2/catch.hpp>
#include <climits>
#include <cstring>
#include <optional>

#include "buffer.h"
#include "epoch.h"
#include "programs.h"

namespace {

constexpr std::array kKinds{"create", "allocate", "allocate_shared", "create_dynamic"};
constexpr std::array kSynchronisations{"fence", "start", "lock", "lock_all"};
constexpr std::array kCalls{"Put",  "Get",  "Accumulate",  "Get_accumulate",
                            "Rput", "Rget", "Raccumulate", "Rget_accumulate"};

// Every rank has another displacement unit, and few of them divide a chunk.
int unit_of(int rank) { return std::array{1, 24, 8, 1000, 4}.at(rank % 5); }

class Window {
 public:
  Window(const Comm& group, const std::string& kind)
      : comm(group), dynamic_(kind == "create_dynamic"), bases_(comm.size) {
    const Count size =
        (2 * kMostSpread * std::min(80 * options.limit, 4 * options.limit + kUnbuffered) / 4096 +
         3) *
        4096;
    const int unit = unit_of(comm.rank);
    if (kind.starts_with("allocate")) {
      call("Win_" + kind, {size, unit, MPI_INFO_NULL, comm, &memory_, &handle});
      return;
    }
    MPI_Alloc_mem(size, MPI_INFO_NULL, &memory_);
    owns_memory_ = true;
    if (MPI_Aint base = 0; dynamic_) {
      MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &handle);
      MPI_Win_attach(handle, memory_, size);
      MPI_Get_address(memory_, &base);
      MPI_Allgather(&base, 1, MPI_AINT, bases_.data(), 1, MPI_AINT, comm);
    } else {
      MPI_Win_create(memory_, size, unit, MPI_INFO_NULL, comm, &handle);
    }
  }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  ~Window() {
    if (dynamic_) {
      MPI_Win_detach(handle, memory_);
    }
    MPI_Win_free(&handle);
    if (owns_memory_) {
      MPI_Free_mem(memory_);
    }
  }

  // The arguments that address a rank's copy of `exposed`.
  [[nodiscard]] Arguments target(int rank, const Buffer& exposed) const {
    const Count place = start(rank, exposed);
    return {rank, dynamic_ ? bases_[rank] + place : place / unit_of(rank), exposed.count(),
            exposed.type()};
  }

  // Copies a buffer, guards and all, into this rank's window or back out of it.
  void store(Buffer& exposed) { copy(exposed, true); }
  void load(Buffer& exposed) { copy(exposed, false); }

  // Opens or closes an epoch in which each rank may access the next.
  void synchronise(const std::string& way, bool opening) {
    if (way == "fence") {
      MPI_Win_fence(opening ? MPI_MODE_NOPRECEDE : MPI_MODE_NOSUCCEED, handle);
    } else if (way == "lock") {
      opening ? MPI_Win_lock(MPI_LOCK_EXCLUSIVE, comm.next(), 0, handle)
              : MPI_Win_unlock(comm.next(), handle);
    } else if (way == "lock_all") {
      opening ? MPI_Win_lock_all(0, handle) : MPI_Win_unlock_all(handle);
    } else if (opening) {
      post_and_start(comm, handle);
    } else {
      MPI_Win_complete(handle);
      MPI_Win_wait(handle);
    }
  }

  const Comm& comm;
  MPI_Win handle = MPI_WIN_NULL;

 private:
  static Count start(int rank, const Buffer& exposed) {
    const Count step = Count{8} * unit_of(rank);
    return (exposed.origin / step + 1) * step;
  }

  void copy(Buffer& exposed, bool inwards) {
    char* const inside = memory_ + start(comm.rank, exposed) - exposed.origin;
    exposed.elsewhere.reset();
    char* const outside = exposed.memory.data();
    MPI_Barrier(comm);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, comm.rank, 0, handle);
    std::memcpy(inwards ? inside : outside, inwards ? outside : inside, exposed.memory.size());
    MPI_Win_unlock(comm.rank, handle);
    MPI_Barrier(comm);
  }

  bool dynamic_;
  bool owns_memory_ = false;
  char* memory_ = nullptr;
  std::vector<MPI_Aint> bases_;
};

Stream combined(MPI_Op op, const Type& leaf, const Stream& incoming, const Stream& present) {
  if (op == MPI_REPLACE || op == MPI_NO_OP || present.empty()) {
    return op == MPI_REPLACE ? incoming : present;
  }
  const Layout layout = plain(std::ssize(present) / leaf.size, leaf);
  Buffer result(layout, present);
  MPI_Reduce_local(Buffer(layout, incoming).data(), SPAN(result), op);
  return result.packed();
}

// One epoch, in which every rank makes the same call on the next.
void transfer(Window& window, const std::string& way, const std::string& name, Sizer size,
              Random& shared) {
  const Comm& comm = window.comm;
  const bool accumulates = name.ends_with("ccumulate");
  const bool fetches = name.starts_with("Get") || name.starts_with("Rget");
  const Type leaf =
      accumulates ? shared.pick<MPI_Datatype>({MPI_UNSIGNED, MPI_UINT64_T}) : random_leaf(shared);
  MPI_Op op = fetches && !bare_bug(name + " with no op") ? MPI_NO_OP : MPI_REPLACE;
  op = accumulates ? shared.pick<MPI_Op>({op, MPI_REPLACE, MPI_SUM, MPI_BXOR}) : op;
  const Count most = accumulates && fetches && bare_bug("long Get_accumulate") ? 200'000 : INT_MAX;
  const Count leaves = std::min(size(shared), most) / leaf.size;
  const auto sent_by = [&](int rank) { return pattern(2 * Count{rank}, leaves * leaf.size); };
  const auto held_by = [&](int rank) { return pattern(2 * rank + 1, leaves * leaf.size); };
  const bool simple = shared.one_in(3);
  const auto layout = [&] {
    return simple ? plain(leaves, leaf) : random_layout(shared, leaf, leaves, variety_for(name));
  };
  Buffer exposed(layout(), held_by(comm.rank));
  Buffer origin(layout(), sent_by(comm.rank));
  Buffer result(layout());
  const std::string form = either_width(shared, name);
  step(form, way, leaves, "leaves of", leaf.size, simple ? "plain" : "derived");

  Arguments arguments;
  if (accumulates || !fetches) {
    arguments = op == MPI_NO_OP ? Arguments{0, 0, leaf.handle()} : origin.arguments();
  }
  arguments = arguments + (fetches ? result.arguments() : Arguments{}) +
              window.target(comm.next(), exposed) + (accumulates ? Arguments{op} : Arguments{});
  MPI_Request request = MPI_REQUEST_NULL;
  window.store(exposed);
  window.synchronise(way, true);
  call(form, arguments + Arguments{window.handle, &request});
  for (Buffer* buffer : {&exposed, &origin, &result}) {
    buffer->free_types();
  }
  wait_for(request);
  const bool strided = !simple || leaf.size != leaf.extent;
  if (name[0] == 'R' && !bare_bug((strided ? "wait for a strided " : "wait for a dense ") + name)) {
    origin.fill({});
    result.expect({fetches ? held_by(comm.next()) : Stream()});
  }
  window.synchronise(way, false);
  window.load(exposed);
  result.expect({fetches ? held_by(comm.next()) : Stream()});
  exposed.expect({combined(op, leaf, sent_by(comm.previous()), held_by(comm.rank))});
}

// The request forms are for passive targets only.
bool allowed(const std::string& name, const std::string& way) {
  return name[0] != 'R' || way.starts_with("lock");
}

void transfer_randomly(Window& window, Random& shared, int epochs) {
  while (epochs > 0) {
    const char* const way = shared.pick(kSynchronisations);
    if (const char* const name = shared.pick(kCalls); allowed(name, way)) {
      transfer(window, way, name, around_limit, shared);
      --epochs;
    }
  }
}

}  // namespace

void run_random_rma(const Comm& comm, Random shared, int epochs, const Usher& usher) {
  std::optional<Window> window;
  usher([&] { window.emplace(comm, "allocate"); });
  transfer_randomly(*window, shared, epochs);
  usher([&] { window.reset(); });
}

TEST_CASE("every transfer, on every window, under every synchronisation", "[rma]") {
  const Comm comm = Comm::reversed();
  Random shared;
  for (const char* kind : kKinds) {
    step("window:", kind);
    Window window(comm, kind);
    for (const char* way : kSynchronisations) {
      for (const char* name : kCalls) {
        if (allowed(name, way)) {
          transfer(window, way, name, above_limit, shared);
        }
      }
    }
    transfer_randomly(window, shared, options.rounds);
  }
}

TEST_CASE("accumulates from one origin keep their order", "[rma]") {
  if (options.limit < 4096 && bare_bug("order of short accumulates")) {
    return;
  }
  const Comm world;
  const Count words = large_size() / 4;
  for (const char* kind : kKinds) {
    step(kind);
    Window window(world, kind);
    Buffer exposed(plain(words, MPI_UNSIGNED));
    Buffer result(plain(words, MPI_UNSIGNED));
    const Arguments target = window.target(world.next(), exposed);
    Stream expected = exposed.packed();
    std::vector<Buffer> sent;
    window.store(exposed);
    window.synchronise("lock_all", true);
    for (const Count length : {words, words / 2, Count{3}, words - 1, Count{1}}) {
      const Stream stream = pattern(length, 4 * length);
      sent.emplace_back(plain(length, MPI_UNSIGNED), stream);
      expected.replace(0, stream.size(), stream);
      call("Accumulate",
           sent.back().arguments() +
               Arguments{target[0], target[1], length, MPI_UNSIGNED, MPI_REPLACE, window.handle});
    }
    call("Get_accumulate", Arguments{0, 0, MPI_UNSIGNED} + result.arguments() + target +
                               Arguments{MPI_NO_OP, window.handle});
    MPI_Win_flush(world.next(), window.handle);
    result.expect({expected});
    window.synchronise("lock_all", false);
    window.load(exposed);
    exposed.expect({expected});
  }
}

TEST_CASE("concurrent accumulates are atomic in each element", "[rma]") {
  const Comm world;
  const Count words = large_size() / 8;
  constexpr Count kStep = 0x0001'0101'0101'01FF;  // Carries run through the bytes of an element.
  for (const char* kind : kKinds) {
    step(kind);
    Window window(world, kind);
    Buffer exposed(plain(words, MPI_INT64_T), Stream(8 * words, '\0'));
    const std::vector<Count> steps(words, kStep);
    std::vector<Count> seen(words);
    window.store(exposed);
    window.synchronise("lock_all", true);
    call("Get_accumulate",
         Arguments{steps.data(), words, MPI_INT64_T, seen.data(), words, MPI_INT64_T} +
             window.target(1, exposed) + Arguments{MPI_SUM, window.handle});
    window.synchronise("lock_all", false);
    window.load(exposed);
    // Each rank saw another multiple of the step.
    MPI_Allreduce(MPI_IN_PLACE, seen.data(), exposed.count(), MPI_INT64_T, MPI_SUM, world);
    REQUIRE(std::ranges::count(seen, kStep * world.size * world.last() / 2) == words);
    const auto* const sums = static_cast<const Count*>(exposed.data());
    REQUIRE(std::count(sums, sums + words, world.rank == 1 ? kStep * world.size : 0) == words);
  }
}
