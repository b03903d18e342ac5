#include "rma/origin.hpp"

namespace sluice::rma {

Origin::Origin(const void* buffer, Count count, MPI_Datatype type, Access its_access,
               const Target& target, gpu::Path path)
    : Data(buffer, count, type, target.leaves),
      access(its_access),
      is_staged(is_on_device && gpu::must_stage(bytes, path)) {
  if (typed.count != 0 && target.size() != 0) {
    require(first_leaf(typed).size() == first_leaf(target.data.typed).size(), MPI_ERR_TYPE);
  }
}

const View& Origin::lend(Chunks::Range range, const Target& target, Backlog& backlog) const {
  const Count last = std::min(range.last, typed.size());
  Block part = slice(typed, range.first, last);
  // MPIs pack a strided chunk.
  if (is_staged || !typed.is_dense() || !target.data.typed.is_dense() || target.may_lose_offset())
    backlog.add_copy(part.size());
  if (!is_staged || part.count == 0)
    return backlog.views.emplace_back(target.arranged(part, range));
  // The elements are all of one type. Packed, they are an array of it, unless it has padding.
  const Block leaf = first_leaf(part);
  const bool is_padded = leaf.size() != leaf.item->leaf_extent;
  const Block data = slice(bytes, range.first, last);
  gpu::Stage stage = is_padded ? gpu::Stage::shadow(data) : gpu::Stage::packed(data);
  part = is_padded ? shifted(part, stage.distance())
                   : Block{stage.host().offset, part.size() / leaf.size(), leaf.size(), leaf.item};
  if (access == Access::read) stage.fetch();
  backlog.staged.push_back({target.rank, std::move(stage), access == Access::write});
  return backlog.views.emplace_back(target.arranged(part, range));
}

}  // namespace sluice::rma
