// The memory of one send or receive, with marks in its gaps and on both sides of it.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <vector>

#include "program.h"

using Bytes = std::vector<unsigned char>;

constexpr unsigned char kBlank = 0xff;  // No message holds this byte.

// The bytes of a message. Each attempt to send it has others.
Bytes contents(const Episode& episode, int send, int attempt);

class Memory {
 public:
  explicit Memory(const Shape& shape);

  void* address() { return bytes_.data() + kMargin; }
  void write(const Bytes& message);

  // Returns what lies in the blocks, and blanks them.
  Bytes take();
  [[nodiscard]] bool is_blank() const;

 private:
  static constexpr int kMargin = 256;

  template <class Visit>
  void for_each_block(Visit visit);

  Shape shape_;
  Bytes bytes_;
};

// A count and a datatype for a shape. The datatype is freed as soon as its call has returned.
class Items {
 public:
  explicit Items(const Shape& shape);
  Items(const Items&) = delete;
  Items& operator=(const Items&) = delete;
  ~Items();

  int count;
  MPI_Datatype type;

 private:
  bool is_derived_;
};
