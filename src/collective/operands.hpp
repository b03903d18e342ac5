// The vectors of a reduction. They can be cut only between items, as the op needs each one whole.
#pragma once

#include <cstddef>
#include <vector>

#include "datatype/decode.hpp"
#include "datatype/size.hpp"
#include "mpi/failure.hpp"

namespace sluice::collective {

inline bool commutes(MPI_Op op) {
  int answer = 0;
  check(real::Op_commutative(op, &answer));
  return answer != 0;
}

struct Operands {
  void* input = nullptr;  // The receive buffer, if the call is in place.
  void* output = nullptr;
  Count count = 0;
  MPI_Datatype type{};
  MPI_Op op{};
  Count extent = 0;
  Block item;

  bool contributes = true;
  Count items_received = 0;

  // For a reduce-scatter: where the share of each rank of the group starts, and the last one ends.
  std::vector<Count> shares{};

  [[nodiscard]] void* at(const void* vector, Count index) const {
    return pointer_to(address_of(vector) + index * extent);
  }

  [[nodiscard]] Block items_at(const void* vector, Count items) const {
    return shifted(repeat(item, items, extent), address_of(vector));
  }

  [[nodiscard]] Block inputs() const { return items_at(input, contributes ? count : 0); }
  [[nodiscard]] Block outputs() const { return items_at(output, items_received); }

  // Runs of items that fill `bytes`, or single items if they are larger.
  [[nodiscard]] Chunks runs(Count bytes) const { return {count, run_length(bytes)}; }

  [[nodiscard]] Count run_length(Count bytes) const {
    return std::max<Count>(bytes / std::max<Count>(size_of(type), 1), 1);
  }

  // Calls visit(rank, range) for each share's part of the run.
  void for_each_share(Chunks::Range run, auto visit) const {
    auto next = std::upper_bound(shares.begin(), shares.end(), run.first);
    for (Count first = run.first; first < run.last; ++next) {
      const Count last = std::min(*next, run.last);
      const auto owner = static_cast<int>(next - shares.begin() - 1);
      if (last > first) visit(owner, Chunks::Range{first, last});
      first = last;
    }
  }
};

// Room for a run of items, laid out as the op expects them.
class Workspace {
 public:
  Workspace(const Operands& operands, Count items) {
    const Span span = span_of(0, items, operands.type);
    // The padding keeps the items as aligned as they are in the program's own buffer.
    const Count first = span.first & ~Count{alignof(std::max_align_t) - 1};
    memory_ = Scratch(span.last - first);
    vector_ = pointer_to(address_of(memory_.data()) - first);
  }

  [[nodiscard]] void* vector() const { return vector_; }

 private:
  Scratch memory_;
  void* vector_;
};

}  // namespace sluice::collective
