// Random message programs. Every rank draws the whole program and plays its own part. It comes in
// batches, each from several senders to one receiver; taken in order, they cannot deadlock.
#include "programs.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <list>

#include "buffer.h"

namespace {

struct Message {
  int source;
  int tag;
  Type leaf;
  Count leaves;
  std::uint64_t key;

  [[nodiscard]] Count bytes() const { return leaves * leaf.size; }
};

class Player {
 public:
  Player(const Comm& comm, Random local) : comm_(comm), local_(local) {}

  void send(const Message& message, int destination, bool may_block) {
    Pending& out = add(message, message.leaves, false);
    out.buffer.fill({pattern(message.key, message.bytes())});
    const Mode mode = local_.pick(
        {may_block ? Mode::blocking : Mode::nonblocking, Mode::nonblocking, Mode::persistent});
    issue(out, local_.pick({"Send", "Send", "Ssend"}), mode, {destination, message.tag, comm_});
  }

  void receive(const Message& message, int source, int tag) {
    const Count spare = local_.pick<Count>({0, 0, 1, options.limit / message.leaf.size});
    Pending& in = add(message, message.leaves + spare, true);
    const Mode mode = local_.pick({Mode::blocking, Mode::nonblocking, Mode::persistent});
    const std::string probe =
        bare_bug("Mrecv of an Ssend or into a strided type")
            ? local_.pick({"", "", "", "Probe", "Iprobe"})
            : local_.pick({"", "", "", "Probe", "Iprobe", "Mprobe", "Improbe"});
    const bool matching = probe == "Mprobe" || probe == "Improbe";
    MPI_Message matched = MPI_MESSAGE_NULL;
    if (MPI_Status status{}; !probe.empty()) {
      const bool polls = probe[0] == 'I';
      int found = polls ? 0 : 1;
      do {
        call(probe, Arguments{source, tag, comm_} + (polls ? Arguments{&found} : Arguments{}) +
                        (matching ? Arguments{&matched, &status} : Arguments{&status}));
      } while (found == 0);
      expect_status(status, message.source, message.tag, message.bytes());
    }
    if (matching) {
      issue(in, "Mrecv", mode == Mode::blocking ? mode : Mode::nonblocking, {&matched});
    } else {
      issue(in, "Recv", mode, {source, tag, comm_});
    }
  }

  // Completes pending requests, in a random order, until only so many are left.
  void complete(std::size_t left) {
    while (pending_.size() > left) {
      const auto chosen = std::next(pending_.begin(), local_.below(std::ssize(pending_)));
      int done = chosen->request == MPI_REQUEST_NULL ? 1 : 0;
      if (done == 0 && local_.one_in(2)) {
        MPI_Wait(&chosen->request, &chosen->status);
        done = 1;
      } else if (done == 0) {
        MPI_Test(&chosen->request, &done, &chosen->status);
      }
      if (done != 0) {
        check(*chosen);
        pending_.erase(chosen);
      }
    }
  }

 private:
  struct Pending {
    Message message;
    Buffer buffer;
    bool incoming;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status{};
  };

  Pending& add(const Message& message, Count leaves, bool incoming) {
    Random random = Random(message.key).fork(incoming ? 1 : 0);
    pending_.push_back({message, Buffer(random_layout(random, message.leaf, leaves)), incoming});
    return pending_.back();
  }

  void issue(Pending& pending, const std::string& name, Mode mode, const Arguments& envelope) {
    const Word outcome = mode == Mode::blocking ? Word(&pending.status) : Word(&pending.request);
    call(either_width(local_, Form{mode}.of(name)),
         pending.buffer.arguments() + envelope + Arguments{outcome});
    if (!bare_bug("type freed under a small send")) {
      pending.buffer.free_types();
    }
    if (mode == Mode::persistent) {
      MPI_Start(&pending.request);
    }
  }

  static void check(Pending& done) {
    const Message& message = done.message;
    if (done.incoming) {
      expect_status(done.status, message.source, message.tag, message.bytes());
    }
    done.buffer.expect({pattern(message.key, message.bytes())});
    if (done.request != MPI_REQUEST_NULL) {
      MPI_Request_free(&done.request);
    }
  }

  const Comm& comm_;
  Random local_;
  std::list<Pending> pending_;
};

// A tag belongs to one batch and one sender, so that MPI_ANY_SOURCE has only one outcome.
std::vector<Message> draw_batch(Random& shared, int batch, int senders) {
  std::vector<Message> messages;
  for (int left = 1 + shared.below(8); left > 0; --left) {
    const int source = shared.below(senders);
    const int tag = (batch % 1000 * 16 + source) * 2 + shared.below(2);
    const Type leaf = random_leaf(shared);
    const Count leaves = around_limit(shared) / leaf.size;
    messages.push_back({source, tag, leaf, leaves, shared.next()});
  }
  return messages;
}

// Receives a batch in a random order, working out which message MPI must match each time.
void receive_batch(Player& player, Random random, std::vector<Message> messages) {
  while (!messages.empty()) {
    const Message wanted = random.pick(messages);
    const int tag = random.one_in(3) ? MPI_ANY_TAG : wanted.tag;
    const int source = tag != MPI_ANY_TAG && random.one_in(2) ? MPI_ANY_SOURCE : wanted.source;
    const auto match = std::ranges::find_if(messages, [&](const Message& message) {
      return message.source == wanted.source && (tag == MPI_ANY_TAG || message.tag == tag);
    });
    player.receive(*match, source, tag);
    messages.erase(match);
  }
}

// Sends the same data to the next rank several times, with all of them pending at once.
void pass_round(const Layout& sent, const Layout& received, int times) {
  const Comm world;
  Buffer out(sent, pattern(0, sent.bytes()));
  std::vector<Buffer> rooms(times, Buffer(received));
  std::vector<MPI_Request> requests;
  for (Buffer& room : rooms) {
    MPI_Irecv(SPAN(room), world.previous(), 0, world, &requests.emplace_back());
  }
  MPI_Barrier(world);
  for (int i = 0; i < times; ++i) {
    MPI_Issend(SPAN(out), world.next(), 0, world, &requests.emplace_back());
  }
  wait_for(requests);
  for (const Buffer& room : rooms) {
    room.expect({pattern(0, sent.bytes())});
  }
}

// MPICH 4.0 packs a contiguous derived type short once a process has had 512 datatypes at a time.
void expect_sound_datatypes() {
  std::vector<Buffer> later;
  for (int bytes = 301; later.size() < 256; ++bytes) {
    later.emplace_back(plain(1, Type::made_by("Type_contiguous", {bytes, MPI_BYTE})),
                       pattern(0, bytes));
    REQUIRE(later.back().packed().compare(pattern(0, bytes)) == 0);
  }
}

}  // namespace

void run_random_messages(const Comm& comm, Random shared, int batches) {
  Player player(comm, shared.fork(comm.rank));
  for (int batch = 0; batch < batches; ++batch) {
    step("message batch", batch);
    const bool receiving_side = !comm.inter || shared.below(2) == comm.side;
    const bool sending_side = !comm.inter || !receiving_side;
    const int receiver = shared.below(receiving_side ? comm.size : comm.peers);
    const bool receiving = receiving_side && comm.rank == receiver;
    const std::vector<Message> messages =
        draw_batch(shared, batch, sending_side ? comm.size : comm.peers);
    for (const Message& message : messages) {
      if (sending_side && message.source == comm.rank) {
        player.send(message, receiver, &message == &messages.back() && !receiving);
      }
    }
    if (receiving) {
      receive_batch(player, shared.fork(batch), messages);
    }
    if (shared.one_in(8) || batch % 1000 == 999) {
      MPI_Barrier(comm);
    }
    player.complete(shared.below(12));
  }
  player.complete(0);
  MPI_Barrier(comm);
}

TEST_CASE("random message programs", "[programs]") {
  run_random_messages(Comm(), Random().fork(0), 4 * options.rounds);
  run_random_messages(Comm::reversed(), Random().fork(1), 2 * options.rounds);
  run_random_messages(Comm::bridge(), Random().fork(2), 2 * options.rounds);
}

TEST_CASE("a strided message of many chunks leaves later datatypes sound", "[programs]") {
  Random random;
  for (int round = 0; round < 16; ++round) {
    const Count bytes = std::min(100 * options.limit, kUnbuffered);
    pass_round(random_element(random, MPI_BYTE, bytes, Variety::wild),
               random_element(random, MPI_BYTE, bytes, Variety::wild), 1);
  }
  expect_sound_datatypes();
}

TEST_CASE("blocks of a thousand lengths leave later datatypes sound", "[programs]") {
  constexpr int kRows = 1000;
  const Type padded = Type::made_by("Type_create_resized", {MPI_BYTE, Count{0}, Count{2}});
  std::vector<int> lengths(kRows);
  std::vector<int> starts(kRows);
  for (int row = 0; row < kRows; ++row) {
    lengths[row] = row + 1;
    starts[row] = row * (kRows + 1);
  }
  const Layout triangle = plain(
      1, Type::made_by("Type_indexed", {kRows, lengths.data(), starts.data(), padded.handle()}));
  pass_round(triangle, triangle, 1);
  expect_sound_datatypes();
}

TEST_CASE("hundreds of pending strided messages leave later datatypes sound", "[programs]") {
  const Count runs = options.limit / 50 + 1;
  const Layout strided = plain(1, Type::made_by("Type_vector", {runs, 77, 80, MPI_BYTE}));
  pass_round(strided, strided, options.limit < kUnbuffered / 8 ? 600 : 200);
  expect_sound_datatypes();
}

TEST_CASE("a cut may leave one run of a vector just before the next vector", "[programs]") {
  for (Count run = options.limit / 12; run < options.limit / 4; run += options.limit / 50) {
    const Layout vectors = plain(4, Type::made_by("Type_vector", {9, run, 2 * run, MPI_BYTE}));
    pass_round(vectors, plain(vectors.bytes()), 1);
    pass_round(plain(vectors.bytes()), vectors, 1);
  }
}

TEST_CASE("random datatypes meet other random datatypes", "[programs]") {
  const Comm world;
  Random shared;
  for (int round = 0; round < 5 * options.rounds; ++round) {
    const Type leaf = random_leaf(shared);
    const Count leaves = above_limit(shared) / leaf.size;
    step("round", round, "with", leaves, "leaves of", leaf.size);
    Random local = shared.fork(world.rank);
    Buffer out(random_layout(local, leaf, leaves), pattern(world.rank, leaves * leaf.size));
    Buffer in(random_layout(local, leaf, leaves));
    MPI_Sendrecv(SPAN(out), world.next(), 0, SPAN(in), world.previous(), 0, world,
                 MPI_STATUS_IGNORE);
    in.expect({pattern(world.previous(), leaves * leaf.size)});
  }
}
