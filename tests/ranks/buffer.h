// Memory that holds known data. The bare MPI's own MPI_Unpack says where each byte belongs.
#pragma once

#include "layout.h"

// The bytes of a message, packed.
using Stream = std::string;

// Pseudo-random bytes. For one key, a shorter pattern is a prefix of a longer one.
Stream pattern(std::uint64_t key, Count bytes);

// Memory that the tests cannot touch directly, such as a GPU's.
struct Elsewhere {
  virtual ~Elsewhere() = default;
  virtual void store(const Stream& bytes, Count offset) const = 0;
  [[nodiscard]] virtual Stream load() const = 0;

  char* address = nullptr;
};

// When set, it finds the memory for each new Buffer; null stands for ordinary memory.
inline std::unique_ptr<Elsewhere> (*place_buffer)(Count bytes) = nullptr;

class Buffer {
 public:
  Buffer() : Buffer(plain(0)) {}
  explicit Buffer(const Layout& layout, const Stream& contents = {});
  explicit Buffer(Count room) : Buffer(plain(room)) {}
  explicit Buffer(const Stream& contents) : Buffer(plain(std::ssize(contents)), contents) {}

  // Pieces one after the other or, given a generator, in a random order and with gaps.
  Buffer(std::vector<Layout> pieces, Random* scatter);

  Buffer(const Buffer& other);
  Buffer(Buffer&&) = default;
  Buffer& operator=(Buffer&&) = default;

  void* data() { return (elsewhere ? elsewhere->address : memory.data()) + origin; }
  [[nodiscard]] int count() const { return static_cast<int>(pieces[0].count); }
  [[nodiscard]] MPI_Datatype type() const { return pieces[0].type.handle(); }
  [[nodiscard]] Count bytes() const { return pieces[0].bytes(); }
  Arguments arguments() { return {data(), count(), type()}; }

  // A stream for each piece, which may be short. All other memory holds a background byte.
  void fill(const std::vector<Stream>& contents);
  void expect(const std::vector<Stream>& contents) const;
  [[nodiscard]] Stream packed() const;

  void free_types();

  std::vector<Layout> pieces;
  std::vector<Count> offsets;  // Of each piece from data(), in bytes.
  std::string memory;
  std::unique_ptr<Elsewhere> elsewhere;  // If there is one, it holds the bytes.
  Count origin = 0;

 private:
  void place();
  [[nodiscard]] std::string present() const { return elsewhere ? elsewhere->load() : memory; }
  [[nodiscard]] std::string image(const std::vector<Stream>& contents) const;
};

// The three arguments that describe a buffer to MPI.
#define SPAN(buffer) (buffer).data(), (buffer).count(), (buffer).type()

// Checks a message from every peer to every peer: a quick proof that a communicator works.
void exchange_with_all(const Comm& comm);
