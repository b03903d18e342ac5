// Sends, receives and probes.
#include <catch2/catch.hpp>

#include "buffer.h"

namespace {

constexpr int kTag = 7;

// One end of a message, in any form. A blocking one is over when start() returns.
class Transfer {
 public:
  Transfer(Form form, const std::string& name, Arguments arguments)
      : mode_(form.mode), name_(form.of(name)), arguments_(std::move(arguments)) {}

  void start() {
    if (mode_ == Mode::blocking) {
      call(name_, arguments_ + Arguments{&status_});
    } else if (request_ == MPI_REQUEST_NULL) {
      call(name_, arguments_ + Arguments{&request_});
    }
    if (mode_ == Mode::persistent) {
      MPI_Start(&request_);
    }
  }

  const MPI_Status& finish() {
    if (mode_ != Mode::blocking) {
      MPI_Wait(&request_, &status_);
      REQUIRE((request_ == MPI_REQUEST_NULL) == (mode_ == Mode::nonblocking));
    }
    return status_;
  }

  ~Transfer() {
    if (request_ != MPI_REQUEST_NULL) {
      MPI_Request_free(&request_);
    }
  }

 private:
  Mode mode_;
  std::string name_;
  Arguments arguments_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  MPI_Status status_{};
};

// Passes a message round the ring twice, so that a persistent request is reused.
void pass_round(const std::string& send, Form send_form, Form receive_form, Count size) {
  const Comm world;
  Random random = Random().fork(size);
  step(send_form.of(send), receive_form.of("Recv"), size);
  Buffer out(random_layout(random, MPI_BYTE, size));
  Buffer in(random_layout(random, MPI_BYTE, size + random.pick({0, 1, 5000})));
  Transfer sending(send_form, send, out.arguments() + Arguments{world.next(), kTag, world});
  Transfer receiving(receive_form, "Recv",
                     in.arguments() + Arguments{world.previous(), kTag, world});
  const bool once =
      send_form.of(send).starts_with("Bsend_init") &&
      bare_bug(size > 4000 ? "restart of a long Bsend_init" : "restart of a short Bsend_init");
  for (int pass = 0; pass < (once ? 1 : 2); ++pass) {
    std::string exact_room(size + MPI_BSEND_OVERHEAD, '\0');
    int room = static_cast<int>(exact_room.size());
    MPI_Buffer_attach(exact_room.data(), room);
    out.fill({pattern(world.rank + pass, size)});
    in.fill({});
    if (receive_form.mode == Mode::blocking) {
      sending.start();
      receiving.start();
    } else {
      receiving.start();
      MPI_Barrier(world);
      sending.start();
    }
    sending.finish();
    out.fill({});  // The buffer is the program's again.
    expect_status(receiving.finish(), world.previous(), kTag, size);
    in.expect({pattern(world.previous() + pass, size)});
    void* detached = nullptr;
    MPI_Buffer_detach(&detached, &room);
    REQUIRE(detached == exact_room.data());
    REQUIRE(room == std::ssize(exact_room));
  }
}

}  // namespace

TEST_CASE("every send mode, in every form, delivers every size", "[messages]") {
  for (const char* send : {"Send", "Ssend", "Bsend", "Rsend"}) {
    for (const Form form : forms_of(send)) {
      for (const Count size : edge_sizes()) {
        pass_round(send, form, {Mode::nonblocking}, size);
      }
    }
  }
}

TEST_CASE("every form of receive takes every size", "[messages]") {
  for (const Form form : forms_of("Recv")) {
    for (const Count size : edge_sizes()) {
      pass_round("Send", {Mode::nonblocking}, form, size);
    }
  }
}

TEST_CASE("Sendrecv passes unequal messages along a ring or an open chain", "[messages]") {
  const Comm world;
  Random shared;
  for (const std::string name : {"Sendrecv", "Sendrecv_replace"}) {
    const bool replace = name != "Sendrecv";
    for (const Form form : forms_of(name)) {
      for (const Count size : edge_sizes()) {
        // MPICH's own Isendrecv fills in no status, and fails on derived types and MPI_PROC_NULL.
        const bool fragile = form.mode == Mode::nonblocking && bare_bug("Isendrecv");
        const bool chain = shared.one_in(3) && !fragile;
        const int to = chain && world.rank == world.last() ? MPI_PROC_NULL : world.next();
        const int from = chain && world.rank == 0 ? MPI_PROC_NULL : world.previous();
        const auto size_from = [&](int rank) { return rank == 1 && !replace ? size / 9 : size; };
        step(form.of(name), size, chain ? "chain" : "ring");
        Random local = Random(shared.next()).fork(world.rank);
        const auto layout = [&](Count bytes) {
          return fragile ? plain(bytes) : random_layout(local, MPI_BYTE, bytes);
        };
        const Stream mine = pattern(world.rank, size_from(world.rank));
        Buffer out(layout(std::ssize(mine)), mine);
        Buffer in(layout(size));
        Transfer both(form, name,
                      out.arguments() + Arguments{to, kTag} +
                          (replace ? Arguments{} : in.arguments()) + Arguments{from, kTag, world});
        both.start();
        const MPI_Status status = both.finish();
        if (from == MPI_PROC_NULL) {
          expect_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
          out.expect({mine});
          in.expect({});
          continue;
        }
        (replace ? out : in).expect({pattern(from, size_from(from))});
        if (!fragile) {
          expect_status(status, from, kTag, size_from(from));
        }
      }
    }
  }
}

TEST_CASE("a synchronous send waits for its receive, and a buffered one does not", "[messages]") {
  const Comm world;
  for (const Count size : edge_sizes()) {
    step(size);
    Buffer out(pattern(world.rank, size));
    std::string room(size + MPI_BSEND_OVERHEAD, '\0');
    int room_size = static_cast<int>(room.size());
    MPI_Buffer_attach(room.data(), room_size);
    MPI_Bsend(SPAN(out), world.next(), kTag, world);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Issend(SPAN(out), world.next(), kTag, world, &request);
    for (int poll = 0; poll < 3; ++poll) {
      int done = 0;
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      REQUIRE(done == 0);
      MPI_Barrier(world);
    }
    for (int message = 0; message < 2; ++message) {
      Buffer in(size);
      MPI_Recv(SPAN(in), world.previous(), kTag, world, MPI_STATUS_IGNORE);
      in.expect({pattern(world.previous(), size)});
    }
    wait_for(request);
    void* detached = nullptr;
    MPI_Buffer_detach(&detached, &room_size);
  }
}

TEST_CASE("a program that leans on eager sends gains no deadlock", "[messages]") {
  const Comm world;
  constexpr Count kEager = 1000;
  Buffer out(pattern(world.rank, kEager));
  Buffer in(kEager);
  MPI_Send(SPAN(out), world.next(), kTag, world);
  MPI_Barrier(world);
  MPI_Recv(SPAN(in), world.previous(), kTag, world, MPI_STATUS_IGNORE);
  in.expect({pattern(world.previous(), kEager)});
}

TEST_CASE("wildcard receives keep each sender's order", "[messages]") {
  const Comm world;
  const std::vector<Count> sizes = edge_sizes();
  const int each = 2 * static_cast<int>(sizes.size());
  const auto message = [&](int source, int number) {
    return pattern(source * each + number, sizes[(source + 3 * number) % sizes.size()]);
  };
  if (world.rank != 0) {
    for (int number = 0; number < each; ++number) {
      Buffer out(message(world.rank, number));
      MPI_Send(SPAN(out), 0, number % 2, world);
    }
    return;
  }
  std::vector<Buffer> in(Count{each} * world.last(), Buffer(std::max(kUnbuffered, large_size())));
  std::vector<MPI_Request> requests(in.size());
  std::vector<MPI_Status> statuses(in.size());
  for (std::size_t i = 0; i < in.size(); ++i) {
    MPI_Irecv(SPAN(in[i]), MPI_ANY_SOURCE, MPI_ANY_TAG, world, &requests[i]);
  }
  for (std::size_t i = in.size(); i-- > 0;) {
    MPI_Wait(&requests[i], &statuses[i]);
  }
  std::vector<int> seen(world.size);
  for (std::size_t i = 0; i < in.size(); ++i) {
    const int source = statuses[i].MPI_SOURCE;
    const int number = seen.at(source)++;
    in[i].expect({message(source, number)});
    expect_status(statuses[i], source, number % 2, std::ssize(message(source, number)));
  }
}

TEST_CASE("matched messages can be received in any order", "[messages]") {
  const Comm world;
  const std::vector<Count> sizes = edge_sizes();
  for (const Form form : forms_of("Mrecv")) {
    step(form.of("Mrecv"));
    std::vector<Buffer> out;
    std::vector<MPI_Request> sends(sizes.size());
    std::vector<MPI_Message> matched(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      out.emplace_back(pattern(i, sizes[i]));
      MPI_Isend(SPAN(out[i]), world.next(), kTag, world, &sends[i]);
    }
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      MPI_Status status{};
      for (int look = 0; look < 2; ++look) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status);
        expect_status(status, world.previous(), kTag, sizes[i]);
      }
      MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &matched[i], &status);
      expect_status(status, world.previous(), kTag, sizes[i]);
    }
    for (const int i : Random().permutation(static_cast<int>(sizes.size()))) {
      Buffer in(sizes[i]);
      Transfer receiving(form, "Mrecv", in.arguments() + Arguments{&matched[i]});
      receiving.start();
      REQUIRE(matched[i] == MPI_MESSAGE_NULL);
      expect_status(receiving.finish(), world.previous(), kTag, sizes[i]);
      in.expect({pattern(i, sizes[i])});
    }
    wait_for(sends);
    MPI_Barrier(world);
  }
}

TEST_CASE("a message that ends inside an element has elements but no count", "[messages]") {
  const Comm world;
  const int doubles = static_cast<int>(options.limit / 8 * 6 + 1);
  const Type triple = Type::made_by("Type_vector", {3, 1, 2, MPI_DOUBLE});
  Buffer out(plain(doubles, MPI_DOUBLE), pattern(1, Count{8} * doubles));
  Buffer in(plain(doubles, triple));
  MPI_Status status;
  MPI_Sendrecv(SPAN(out), world.next(), kTag, SPAN(in), world.previous(), kTag, world, &status);
  in.expect({out.packed()});
  int count = 0;
  MPI_Get_count(&status, triple.handle(), &count);
  REQUIRE(count == MPI_UNDEFINED);
  MPI_Get_elements(&status, triple.handle(), &count);
  REQUIRE(count == doubles);
  for (const char* query : {"Get_elements_x", "Get_elements_c", "Get_count_c"}) {
    if (MPI_Count wide = 0; available(query)) {
      call(query, {&status, MPI_DOUBLE, &wide});
      REQUIRE(wide == doubles);
    }
  }
}

TEST_CASE("absolute addresses and packed data travel too", "[messages]") {
  const Comm world;
  const Count ints = large_size() / 4;
  Buffer out(plain(ints, MPI_INT), pattern(world.rank, 4 * ints));
  Buffer in(plain(4 * ints, MPI_PACKED));
  MPI_Aint address = 0;
  MPI_Get_address(out.data(), &address);
  const Type absolute = Type::made_by("Type_create_hindexed_block", {1, ints, &address, MPI_INT});
  MPI_Sendrecv(MPI_BOTTOM, 1, absolute.handle(), world.next(), kTag, SPAN(in), world.previous(),
               kTag, world, MPI_STATUS_IGNORE);
  in.expect({pattern(world.previous(), 4 * ints)});
  MPI_Sendrecv(SPAN(in), world.next(), kTag, MPI_BOTTOM, 1, absolute.handle(), world.previous(),
               kTag, world, MPI_STATUS_IGNORE);
  out.expect({pattern((world.previous() + world.last()) % world.size, 4 * ints)});
}
