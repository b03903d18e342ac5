#include "datatype/view.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <type_traits>
#include <unordered_map>

#include "datatype/size.hpp"
#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"

namespace sluice {
namespace {

template <class Handle>
Handle handle_from(std::uintptr_t bits) {
  if constexpr (std::is_pointer_v<Handle>) {
    return static_cast<Handle>(pointer_to(static_cast<Count>(bits)));
  } else {
    return static_cast<Handle>(bits);
  }
}

MPI_Datatype type_of_leaf(const Layout& leaf) {
  return leaf.leaf_type == 0 ? MPI_BYTE : handle_from<MPI_Datatype>(leaf.leaf_type);
}

// Makes the datatypes of one view, each shape once.
class TypeMaker {
 public:
  explicit TypeMaker(OwnedTypes& owned) : owned_(owned) {}

  MPI_Datatype combine(const std::vector<Block>& blocks, Count shift);

 private:
  struct Part {
    Count offset;
    int count;
    MPI_Datatype type;
  };

  Part describe(const Block& block);
  MPI_Datatype describe(const Layout& layout);
  Part describe_by_extent(const Block& block);
  MPI_Datatype strided(Count copies, Count stride, const Part& part);

  OwnedTypes& owned_;
  std::unordered_map<const Layout*, MPI_Datatype> described_;
  std::map<std::tuple<Count, Count, int, MPI_Datatype>, MPI_Datatype> strided_;
  std::map<std::pair<MPI_Datatype, Count>, MPI_Datatype> resized_;
};

}  // namespace

void OwnedTypes::free_all() {
  for (MPI_Datatype& type : types_) real::Type_free(&type);
  alive_ -= types_.size();
}

MPI_Datatype OwnedTypes::packed_item(MPI_Datatype type) {
  if (are_too_many()) return MPI_BYTE;
  MPI_Datatype item = make(real::Type_contiguous, narrow(size_of(type)), MPI_BYTE);
  check(real::Type_commit(&item));
  return item;
}

MPI_Datatype OwnedTypes::release(MPI_Datatype type) {
  alive_ -= std::erase(types_, type);
  return type;
}

bool OwnedTypes::are_too_many() {
  constexpr std::size_t kMostTypes = 128;
  return alive_ > kMostTypes && quirk::kMisreadsTypeHandles;
}

MPI_Datatype OwnedTypes::keep(int result, const MPI_Datatype& made) {
  check(result);
  ++alive_;
  return types_.emplace_back(made);
}

View::View(const Block& block, Origin origin) {
  if (block.count == 0) return;
  const Count start = origin == Origin::pointer ? start_of(block) : 0;
  buffer = pointer_to(start);
  if (block.is_dense() && block.offset == start) {
    count = narrow(block.count);
    type = type_of_leaf(*block.item);
    return;
  }
  // A lone sequence needs no wrapper, which would cost the MPI a second copy of it.
  count = 1;
  TypeMaker maker(owned_);
  type = block.count == 1 && !block.item->is_leaf()
             ? maker.combine(block.item->blocks, block.offset - start)
             : maker.combine({block}, -start);
  check(real::Type_commit(&type));
}

void View::pose_as_strided() {
  if (count != 1) type = owned_.make(real::Type_create_hvector, 1, count, MPI_Aint{0}, type);
  count = 1;
  type = owned_.make(real::Type_create_resized, type, MPI_Aint{0}, MPI_Aint{0});
  check(real::Type_commit(&type));
}

// Derived parts are never repeated by an extent that the MPI chose, so the MPI's padding cannot
// matter.
TypeMaker::Part TypeMaker::describe(const Block& block) {
  const Layout& item = *block.item;
  // One copy of one block needs no type to wrap it.
  if (block.count == 1 && item.blocks.size() == 1) {
    return describe(shifted(item.blocks[0], block.offset));
  }
  if (block.is_dense() || block.count == 1) {
    return {block.offset, narrow(block.count), describe(item)};
  }
  const Part inner =
      item.blocks.size() == 1 ? describe(item.blocks[0]) : Part{0, 1, describe(item)};
  return {block.offset + inner.offset, 1, strided(block.count, block.stride, inner)};
}

// One type serves the blocks of every length.
TypeMaker::Part TypeMaker::describe_by_extent(const Block& block) {
  if (block.is_dense() || block.count == 1 || block.stride <= 0) return describe(block);
  MPI_Datatype item = describe(*block.item);
  const auto [entry, is_new] = resized_.try_emplace({item, block.stride});
  if (is_new) entry->second = owned_.make(real::Type_create_resized, item, 0, block.stride);
  return {block.offset, narrow(block.count), entry->second};
}

MPI_Datatype TypeMaker::strided(Count copies, Count stride, const Part& part) {
  const auto [entry, is_new] = strided_.try_emplace({copies, stride, part.count, part.type});
  if (is_new) {
    entry->second =
        owned_.make(real::Type_create_hvector, narrow(copies), part.count, stride, part.type);
  }
  return entry->second;
}

MPI_Datatype TypeMaker::describe(const Layout& layout) {
  if (layout.is_leaf()) return type_of_leaf(layout);
  if (!described_.contains(&layout)) described_[&layout] = combine(layout.blocks, 0);
  return described_[&layout];
}

MPI_Datatype TypeMaker::combine(const std::vector<Block>& blocks, Count shift) {
  // MPIs are fastest on vectors, but a long list would need one for each length of block.
  constexpr std::size_t kShortList = 16;
  std::vector<int> counts;
  std::vector<MPI_Aint> offsets;
  std::vector<MPI_Datatype> types;
  for (const Block& block : blocks) {
    const Part part = blocks.size() <= kShortList ? describe(block) : describe_by_extent(block);
    counts.push_back(part.count);
    offsets.push_back(part.offset + shift);
    types.push_back(part.type);
  }
  const int length = narrow(std::ssize(blocks));
  if (std::count(types.begin(), types.end(), types[0]) == length) {
    return owned_.make(real::Type_create_hindexed, length, counts.data(), offsets.data(), types[0]);
  }
  return owned_.make(real::Type_create_struct, length, counts.data(), offsets.data(), types.data());
}

}  // namespace sluice
