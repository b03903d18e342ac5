#include "rma/origin.hpp"

#include "rma/window.hpp"

namespace sluice::rma {

Origin::Origin(const void* buffer, Count count, MPI_Datatype type, Access its_access,
               const Target& target, gpu::Path path)
    : Data(buffer, count, type, target.leaves),
      access(its_access),
      is_staged(is_on_device && gpu::stages(path)) {
  if (typed.count != 0 && target.size() != 0) {
    require(first_leaf(typed).size() == first_leaf(target.data.typed).size(), MPI_ERR_TYPE);
  }
}

const View& Origin::lend(Chunks::Range range, const Target& target, Backlog& backlog) const {
  const Count last = std::min(range.last, typed.size());
  Block part = slice(typed, range.first, last);
  // MPIs pack a strided chunk.
  if (is_staged || !typed.is_dense() || !target.data.typed.is_dense())
    backlog.add_copy(part.size());
  if (!is_staged || part.count == 0) return backlog.views.emplace_back(part);
  const bool needs_layout = target.leaves == Leaves::elements;
  gpu::Stage stage =
      needs_layout ? gpu::Stage::shadow(slice(bytes, range.first, last)) : gpu::Stage::packed(part);
  part = needs_layout ? shifted(part, stage.distance()) : stage.host();
  if (access == Access::read) stage.fetch();
  const Lock lock;
  window_of(target.window)
      .staged.push_back({target.rank, std::move(stage), access == Access::write});
  return backlog.views.emplace_back(part);
}

}  // namespace sluice::rma
