#include "datatype/layout.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace sluice {
namespace {

std::shared_ptr<const Layout> make_leaf(std::uintptr_t type, Count size, Count extent) {
  return std::make_shared<const Layout>(Layout{size, size, extent, type, {}, {}});
}

std::shared_ptr<const Layout> make_sequence(std::vector<Block> blocks) {
  auto layout = std::make_shared<Layout>();
  layout->starts.reserve(blocks.size());
  layout->leaf_size = blocks.front().item->leaf_size;
  for (const Block& block : blocks) {
    if (block.item->leaf_size != layout->leaf_size) layout->leaf_size = 0;
    layout->starts.push_back(layout->size);
    layout->size += block.size();
    layout->depth = std::max(layout->depth, block.item->depth + 1);
  }
  layout->blocks = std::move(blocks);
  return layout;
}

bool continues(const Block& first, const Block& second) {
  const bool same_item =
      first.item == second.item || (first.item->is_leaf() && second.item->is_leaf() &&
                                    first.item->leaf_type == second.item->leaf_type);
  return same_item && first.stride == second.stride &&
         second.offset == first.offset + first.count * first.stride;
}

// A chain of short lists, each inside the next, gains one level for every few hundred.
bool is_worth_inlining(const Block& block) {
  constexpr int kShallow = 16;
  constexpr std::size_t kShort = 256;
  return block.count == 1 && block.item->depth > kShallow && block.item->blocks.size() < kShort;
}

std::vector<Block> inlined(const std::vector<Block>& blocks) {
  std::vector<Block> flat;
  for (const Block& block : blocks) {
    if (!is_worth_inlining(block)) {
      flat.push_back(block);
      continue;
    }
    for (const Block& part : block.item->blocks) flat.push_back(shifted(part, block.offset));
  }
  return flat;
}

// Of the block that holds a position of the stream.
std::size_t index_at(const Layout& layout, Count position) {
  const auto after = std::upper_bound(layout.starts.begin(), layout.starts.end(), position);
  return after - layout.starts.begin() - 1;
}

void append_slice(const Block& block, Count first, Count last, std::vector<Block>& result);

// Bytes [first, last) of one copy of the block's item.
void append_part(const Block& block, Count copy, Count first, Count last,
                 std::vector<Block>& result) {
  const Layout& item = *block.item;
  const Count origin = block.offset + copy * block.stride;
  for (std::size_t i = index_at(item, first); i < item.blocks.size() && item.starts[i] < last;
       ++i) {
    append_slice(shifted(item.blocks[i], origin), std::max<Count>(first - item.starts[i], 0),
                 std::min(last - item.starts[i], item.blocks[i].size()), result);
  }
}

// The address after the last byte of the stream.
Count end_of(const Block& block) {
  const Count last = block.offset + (block.count - 1) * block.stride;
  return last + (block.item->is_leaf() ? block.item->size : end_of(block.item->blocks.back()));
}

// Open MPI before 4.0.2 garbles a vector that starts where the data before it ends. A cut can bring
// that about, so such a vector gives up its first run.
bool must_unroll(const Block& copies, const std::vector<Block>& before) {
  const std::vector<Block>& parts = copies.item->blocks;
  return !before.empty() && !parts.empty() &&
         (copies.count == 1 || (parts.size() == 1 && parts[0].is_dense())) &&
         first_leaf(copies).offset == end_of(before.back());
}

// A partial copy, whole copies, and another partial copy.
void append_slice(const Block& block, Count first, Count last, std::vector<Block>& result) {
  const Count size = block.item->size;
  Count begin = first / size;
  const Count end = last / size;
  if (begin == end) return append_part(block, begin, first % size, last % size, result);
  if (first % size != 0) append_part(block, begin++, first % size, size, result);
  const auto whole_copies = [&] {
    return Block{block.offset + begin * block.stride, end - begin, block.stride, block.item};
  };
  if (begin < end && must_unroll(whole_copies(), result)) {
    append_part(block, begin++, 0, size, result);
  }
  if (begin < end) result.push_back(whole_copies());
  if (last % size != 0) append_part(block, end, 0, last % size, result);
}

template <class Visitor>
void for_each_run(const Block& block, Count origin, const Visitor& visit) {
  if (block.count == 0) return;
  if (block.is_dense()) return visit(pointer_to(origin + block.offset), block.size());
  for (Count copy = 0; copy < block.count; ++copy) {
    const Count start = origin + block.offset + copy * block.stride;
    if (block.item->is_leaf()) visit(pointer_to(start), block.item->size);
    for (const Block& inner : block.item->blocks) for_each_run(inner, start, visit);
  }
}

}  // namespace

Block element(std::uintptr_t type, Count size, Count extent) {
  return {0, size > 0 ? 1 : 0, extent, make_leaf(type, size, extent)};
}

Block shifted(Block block, Count distance) {
  block.offset += distance;
  return block;
}

Block repeat(const Block& block, Count count, Count stride) {
  if (count == 0 || block.count == 0) return {};
  if (count == 1) return block;
  if (block.count * block.stride == stride) {
    return {block.offset, count * block.count, block.stride, block.item};
  }
  if (block.count == 1) return {block.offset, count, stride, block.item};
  return {block.offset, count, stride, make_sequence({shifted(block, -block.offset)})};
}

Block Repeater::times(Count count) const {
  if (count <= 1) return count == 1 ? once_ : Block{};
  return {twice_.offset, twice_.count / 2 * count, twice_.stride, twice_.item};
}

Block sequence(std::vector<Block> blocks) {
  if (std::ranges::any_of(blocks, is_worth_inlining)) blocks = inlined(blocks);
  std::size_t kept = 0;
  for (Block& block : blocks) {
    if (block.count == 0) continue;
    if (kept > 0 && continues(blocks[kept - 1], block)) {
      blocks[kept - 1].count += block.count;
    } else {
      std::swap(blocks[kept++], block);
    }
  }
  if (kept <= 1) return kept == 0 ? Block{} : blocks.front();
  blocks.resize(kept);
  return {0, 1, 0, make_sequence(std::move(blocks))};
}

Block slice_of_items(const Block& block, Count first, Count last) {
  std::vector<Block> parts;
  append_slice(block, first, last, parts);
  return sequence(std::move(parts));
}

Block first_leaf(Block block) {
  while (!block.item->is_leaf()) block = shifted(block.item->blocks.front(), block.offset);
  block.count = 1;
  return block;
}

Count boundary_before(const Block& block, Count position) {
  const Layout& item = *block.item;
  const Count within = position % item.size;
  if (item.is_leaf()) return position - within;
  const std::size_t i = index_at(item, within);
  return position - within + item.starts[i] +
         boundary_before(item.blocks[i], within - item.starts[i]);
}

Span span_of(const Block& block) {
  if (block.count == 0) return {};
  Span item = block.item->is_leaf() ? Span{0, block.item->size} : Span{kHuge, -kHuge};
  for (const Block& part : block.item->blocks) {
    const Span span = span_of(part);
    item = {std::min(item.first, span.first), std::max(item.last, span.last)};
  }
  const Count reach = (block.count - 1) * block.stride;
  return {block.offset + item.first + std::min<Count>(reach, 0),
          block.offset + item.last + std::max<Count>(reach, 0)};
}

bool is_uniform(const Block& block) { return block.count == 0 || block.item->leaf_size != 0; }

void pack(const Block& source, void* packed) {
  auto* next = static_cast<char*>(packed);
  for_each_run(source, 0, [&next](const void* run, Count length) {
    std::memcpy(next, run, length);
    next += length;
  });
}

void unpack(const void* packed, const Block& destination) {
  const auto* next = static_cast<const char*>(packed);
  for_each_run(destination, 0, [&next](void* run, Count length) {
    std::memcpy(run, next, length);
    next += length;
  });
}

// Lists the source's runs a stretch at a time, which bounds the list and suits memcpy.
void copy(const Block& source, const Block& destination) {
  std::vector<Span> runs;
  for (const auto [first, last] : Chunks(source.size(), 256 * kKiB)) {
    runs.clear();
    for_each_run(slice(source, first, last), 0, [&runs](const void* run, Count length) {
      runs.push_back({address_of(run), address_of(run) + length});
    });
    auto next = runs.begin();
    for_each_run(slice(destination, first, last), 0, [&next](void* run, Count length) {
      for (Count done = 0; done < length;) {
        const Count step = std::min(length - done, next->last - next->first);
        std::memcpy(static_cast<char*>(run) + done, pointer_to(next->first), step);
        done += step;
        next->first += step;
        if (next->first == next->last) ++next;
      }
    });
  }
}

Scratch::Scratch(Count size) : memory_(new char[size]), size_(size) {}

}  // namespace sluice
