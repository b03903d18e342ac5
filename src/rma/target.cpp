#include "rma/target.hpp"

#include <algorithm>

#include "mpi/quirks.hpp"

namespace sluice::rma {
namespace {

// The bytes at the start of a chunk that need no struct to describe them.
Count size_of_like_blocks(const Block& chunk) {
  if (chunk.count > 1 || chunk.item->is_leaf()) return chunk.size();
  const std::vector<Block>& blocks = chunk.item->blocks;
  const auto unlike = std::ranges::find_if(blocks, [&](const Block& block) {
    return blocks[0].is_dense() ? !block.is_dense() : block.item != blocks[0].item;
  });
  if (unlike - blocks.begin() == 1) return size_of_like_blocks(blocks[0]);
  return unlike == blocks.end() ? chunk.size() : chunk.item->starts[unlike - blocks.begin()];
}

}  // namespace

Target::Target(const TargetArguments& arguments, Leaves its_leaves, Count unit)
    : TargetArguments(arguments),
      leaves(its_leaves),
      data(Count{0}, count, type, leaves),
      unit_(unit) {}

void Target::fetches_into(const Block& results) {
  fetches_ = true;
  is_strided_ = is_strided_ || !results.is_dense();
}

Count Target::chunk_size(Count limit, const Limits& limits) const {
  if (leaves == Leaves::bytes) return std::min(limit, limits.chunk(Work::transfer));
  const Count element = first_leaf(data.typed).size();
  const Count chunk = std::min(limit, limits.chunk(Work::reduction)) / element * element;
  const bool adds_offset = data.typed.is_dense() && !can_displace_by(chunk);
  return quirk::kOverrunsLongFetches && fetches_ && adds_offset
             ? std::min(chunk, kOpenMpiRun / element * element)
             : chunk;
}

Chunks::Range Target::chunk_from(Count first, Count total, Count limit,
                                 const Limits& limits) const {
  Count last = std::min(first + chunk_size(limit, limits), total);
  // A chunk of one element would have no halves to swap.
  if (may_lose_offset() && total - last == first_leaf(data.typed).size()) last -= total - last;
  if (!quirk::kExpandsStructs) return {first, last};
  return {first, first + size_of_like_blocks(slice(data.typed, first, last))};
}

bool Target::may_lose_offset() const { return fetches_ && quirk::kFetchIgnoresOffset; }

// With its halves swapped at both ends, a chunk moves the same data but is no longer contiguous.
Block Target::arranged(const Block& part, Chunks::Range range) const {
  if (!may_lose_offset() || part.count == 0) return part;
  const Block chunk = slice(data.typed, range.first, range.last);
  if (!chunk.is_dense() || can_displace_by(chunk.offset)) return part;
  const Count half = boundary_before(chunk, chunk.size() / 2);
  return sequence({slice(part, half, part.size()), slice(part, 0, half)});
}

MPI_Aint Target::describe(Chunks::Range range, std::list<View>& views) const {
  Block chunk = arranged(slice(data.typed, range.first, range.last), range);
  MPI_Aint at = displacement;
  if (chunk.is_dense() && chunk.offset != 0 && can_displace_by(chunk.offset))
    at += std::exchange(chunk.offset, 0) / unit_;
  View& view = views.emplace_back(chunk, View::Origin::zero);
  const bool is_at_risk = leaves == Leaves::bytes
                              ? quirk::kFlushMissesContiguous && is_strided_
                              : quirk::kAbortsOnContiguousFetch && fetches_ && chunk.offset != 0;
  if (chunk.is_dense() && is_at_risk) view.pose_as_strided();
  return at;
}

}  // namespace sluice::rma
