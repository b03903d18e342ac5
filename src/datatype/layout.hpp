// Where the bytes of a message lie, in the order in which they travel. Any range of that stream
// can be described without copying it, cutting inside an element if need be.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/count.hpp"

namespace sluice {

struct Layout;

// `count` copies of `item`, `stride` bytes apart, from `offset` on. For a buffer, the offset is
// its address.
struct Block {
  Count offset = 0;
  Count count = 0;
  Count stride = 0;
  std::shared_ptr<const Layout> item;

  [[nodiscard]] Count size() const;

  // Whether this is a plain array of leaves.
  [[nodiscard]] bool is_dense() const;
};

// A leaf, which cannot be cut, or a sequence of blocks.
struct Layout {
  Count size = 0;
  Count leaf_size = 0;  // Of every leaf within; 0 if they differ.
  Count leaf_extent = 0;
  std::uintptr_t leaf_type = 0;  // The handle of a predefined datatype; 0 for a byte.
  std::vector<Block> blocks;
  std::vector<Count> starts;  // Of each block in the stream.
  int depth = 0;              // Of the nesting within.

  [[nodiscard]] bool is_leaf() const { return blocks.empty(); }
};

inline Count Block::size() const { return count == 0 ? 0 : count * item->size; }

inline bool Block::is_dense() const {
  return count == 0 || (item->is_leaf() && (count == 1 || stride == item->leaf_extent));
}

// These merge what is contiguous, so that contiguous data is always one dense block.
inline Block bytes_at(Count offset, Count length) {
  static const auto* const byte = new Layout{1, 1, 1, 0, {}, {}};
  // With no owner, its copies count no references.
  return {offset, length, 1, {std::shared_ptr<void>(), byte}};
}

Block element(std::uintptr_t type, Count size, Count extent);
Block shifted(Block block, Count distance);
Block repeat(const Block& block, Count count, Count stride);
Block sequence(std::vector<Block> blocks);

Block bytes_of_object(auto& object) { return bytes_at(address_of(&object), sizeof object); }

// repeat() for many counts. The results share one item, so their parts can share one datatype.
class Repeater {
 public:
  Repeater(const Block& block, Count stride)
      : once_(block), twice_(repeat(block, 2, stride)), stride_(stride) {}

  [[nodiscard]] Block times(Count count) const;
  [[nodiscard]] Count stride() const { return stride_; }

 private:
  Block once_;
  Block twice_;
  Count stride_;
};

// Bytes [first, last) of the stream, cut between leaves. The cost is logarithmic in the size of
// the layout, plus the number of blocks in the result.
Block slice_of_items(const Block& block, Count first, Count last);

inline Block slice(const Block& block, Count first, Count last) {
  if (first >= last) return {};
  if (block.item->size != 1 || block.stride != 1) return slice_of_items(block, first, last);
  return {block.offset + first, last - first, 1, block.item};
}

// The leaf at the start of the stream, as a block of one.
Block first_leaf(Block block);

inline Count start_of(const Block& block) {
  return block.item->is_leaf() ? block.offset : first_leaf(block).offset;
}

// The last place at or before `position` in the stream that is not inside a leaf.
Count boundary_before(const Block& block, Count position);

// From the lowest byte to the highest.
Span span_of(const Block& block);

// Whether all leaves have one size.
bool is_uniform(const Block& block);

// These take blocks of bytes in host memory.
void pack(const Block& source, void* packed);
void unpack(const void* packed, const Block& destination);
void copy(const Block& source, const Block& destination);

// Uninitialised memory, whose pages cost nothing until they are used.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Count size);

  [[nodiscard]] void* data() const { return memory_.get(); }
  [[nodiscard]] Block block() const { return bytes_at(address_of(data()), size_); }

 private:
  std::unique_ptr<char[]> memory_;  // NOLINT(modernize-avoid-c-arrays)
  Count size_ = 0;
};

// Cuts [0, total) into ranges of `step`: for (auto [first, last] : Chunks(total, step)).
class Chunks {
 public:
  struct Range {
    Count first;
    Count last;
  };

  Chunks(Count total, Count step) : total_(total), step_(step) {}

  [[nodiscard]] Chunks begin() const { return *this; }
  [[nodiscard]] Count end() const { return total_; }
  Range operator*() const { return {first_, std::min(first_ + step_, total_)}; }
  void operator++() { first_ += step_; }
  bool operator!=(Count end) const { return first_ < end; }

 private:
  Count total_;
  Count step_;
  Count first_ = 0;
};

}  // namespace sluice
