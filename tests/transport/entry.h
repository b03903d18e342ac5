// One intercepted MPI function, and the view of its arguments from which a call is measured.
#pragma once

#include <mpi.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

namespace transport {

using Bytes = std::int64_t;

// Every MPI argument is an integer or a pointer, which 64-bit Linux passes in a word of its own, so
// one signature can receive and forward them all. MPI_Rget_accumulate has the most.
using Word = std::intptr_t;
using Words = std::array<Word, 13>;

struct Call {
  const char* name;
  bool large_count;
  Words words;

  template <class T>
  [[nodiscard]] T get(int position) const {
    T value{};
    std::memcpy(&value, &words.at(position), sizeof(T));
    return value;
  }

  [[nodiscard]] MPI_Count count(int position) const;
  [[nodiscard]] MPI_Count count(int position, int peer) const;  // From an array of counts.
  [[nodiscard]] Bytes bytes(MPI_Count count, MPI_Datatype type) const;
};

// The most bytes that a call moves between two ranks.
using Measure = Bytes (*)(const Call&);

class Entry {
 public:
  Entry(const char* name, Measure measure);
  int operator()(const Words& words);

  const char* const name;
  std::atomic<std::int64_t> calls = 0;
  std::atomic<Bytes> largest = 0;
  const Entry* const previous;

 private:
  Measure measure_;
  void* real_;
};

bool judges_room();

// A library that is linked with the transport may define this, to change calls on their way.
[[gnu::weak]] void adapt(Call& call, Bytes bytes);

}  // namespace transport

// Defines the symbol, for a bare program, and its profiling twin, for Sluice. The assembler labels
// keep these definitions apart from the prototypes in mpi.h.
#define INTERCEPT(name, measure) INTERCEPT_SYMBOL(MPI_##name, measure)
#define INTERCEPT_SYMBOL(name, measure)                                                        \
  int intercept_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, \
                       Word j, Word k, Word l, Word m) __asm__("P" #name);                     \
  int intercept_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, \
                       Word j, Word k, Word l, Word m) {                                       \
    static Entry entry("P" #name, measure);                                                    \
    return entry({a, b, c, d, e, f, g, h, i, j, k, l, m});                                     \
  }                                                                                            \
  [[gnu::alias("P" #name)]] decltype(intercept_##name) alias_##name __asm__(#name);
