#include "buffer.h"

#include <algorithm>
#include <utility>

namespace {

constexpr char kBackground = '\xEE';
constexpr Count kGuard = 64;

const Stream& noise() {
  static const Stream bytes = [] {
    constexpr int kWords = 131'071;  // A prime, so that no chunk size lines up with the period.
    Stream made;
    Random random(0);
    for (int i = 0; i < kWords; ++i) {
      const std::uint64_t word = random.next();
      made.append(reinterpret_cast<const char*>(&word), sizeof word);
    }
    return made;
  }();
  return bytes;
}

}  // namespace

Stream pattern(std::uint64_t key, Count bytes) {
  Stream stream = noise().substr(Random(key).below(std::ssize(noise())), bytes);
  while (std::ssize(stream) < bytes) {
    stream.append(noise(), 0, bytes - stream.size());
  }
  return stream;
}

Buffer::Buffer(const Layout& layout, const Stream& contents)
    : Buffer(std::vector{layout}, nullptr) {
  fill({contents});
}

Buffer::Buffer(std::vector<Layout> layouts, Random* scatter)
    : pieces(std::move(layouts)), offsets(pieces.size()) {
  const int number = static_cast<int>(pieces.size());
  const Count first = number == 0 ? 0 : pieces[0].twin.lower;
  const std::vector<int> order = scatter ? scatter->permutation(number) : std::vector<int>();
  // Displacements may be negative.
  const Count shift = scatter && number > 0 ? scatter->below(3) * pieces[0].twin.extent : 0;
  Count end = first - shift;
  for (int i = 0; i < number; ++i) {
    const int index = scatter ? order[i] : i;
    const Layout& piece = pieces[index];
    end += scatter ? scatter->below(2) * piece.twin.extent : 0;
    offsets[index] = end - piece.twin.lower;
    end += piece.count * piece.twin.extent;
  }
  origin = (std::max<Count>(0, shift - first) / kGuard + 2) * kGuard;
  memory.assign(origin + std::max<Count>(0, end) + kGuard, kBackground);
  place();
}

Buffer::Buffer(const Buffer& other)
    : pieces(other.pieces), offsets(other.offsets), memory(other.present()), origin(other.origin) {
  place();
}

void Buffer::place() {
  if (place_buffer != nullptr && (elsewhere = place_buffer(std::ssize(memory)))) {
    elsewhere->store(memory, 0);
  }
}

void Buffer::fill(const std::vector<Stream>& contents) {
  image(contents).copy(memory.data(), memory.size());
  if (elsewhere) {
    elsewhere->store(memory, 0);
  }
}

std::string Buffer::image(const std::vector<Stream>& contents) const {
  std::string result(memory.size(), kBackground);
  for (std::size_t i = 0; i < contents.size(); ++i) {
    const Layout& piece = pieces.at(i);
    if (!contents[i].empty()) {
      Stream whole = contents[i];
      whole.resize(piece.bytes(), kBackground);
      int position = 0;
      MPI_Unpack(whole.data(), static_cast<int>(whole.size()), &position,
                 result.data() + origin + offsets[i], static_cast<int>(piece.count),
                 piece.twin.handle(), MPI_COMM_SELF);
    }
  }
  return result;
}

void Buffer::expect(const std::vector<Stream>& contents) const {
  const std::string wanted = image(contents);
  const std::string actual = present();
  const auto wrong = actual == wanted
                         ? actual.end()
                         : std::mismatch(actual.begin(), actual.end(), wanted.begin()).first;
  expect_equal("offset of the first wrong byte, against that of the end",
               wrong - actual.begin() - origin, std::ssize(actual) - origin);
}

Stream Buffer::packed() const {
  Stream stream(bytes(), kBackground);
  int position = 0;
  MPI_Pack(&present()[origin], count(), pieces[0].twin.handle(), stream.data(),
           static_cast<int>(stream.size()), &position, MPI_COMM_SELF);
  return stream;
}

void Buffer::free_types() {
  for (Layout& piece : pieces) {
    piece.type = Type();
  }
}

void exchange_with_all(const Comm& comm) {
  const auto message = [](int from, int to) { return pattern(from * 100 + to, large_size() + to); };
  std::vector<Buffer> sent;
  std::vector<MPI_Request> requests(comm.peers);
  for (int peer = 0; peer < comm.peers; ++peer) {
    sent.emplace_back(message(comm.rank, peer));
    MPI_Isend(SPAN(sent.back()), peer, 0, comm, &requests[peer]);
  }
  for (int peer = 0; peer < comm.peers; ++peer) {
    Buffer in(2 * large_size());
    MPI_Status status;
    MPI_Recv(SPAN(in), MPI_ANY_SOURCE, 0, comm, &status);
    in.expect({message(status.MPI_SOURCE, comm.rank)});
    expect_equal("bytes received", bytes_in(status), large_size() + comm.rank);
  }
  wait_for(requests);
  Buffer shared(plain(large_size()),
                pattern(0, comm.rank == 0 && comm.side == 0 ? large_size() : 0));
  const int own_root = comm.rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
  const int root = comm.inter && comm.side == 0 ? own_root : 0;
  MPI_Bcast(SPAN(shared), root, comm);
  shared.expect({pattern(0, root == MPI_PROC_NULL ? 0 : large_size())});
  MPI_Barrier(comm);
}
