#include "file/sharers.hpp"

#include <unordered_map>

#include "comm/channels.hpp"
#include "file/late_writes.hpp"
#include "mpi/quirks.hpp"
#include "progress/async.hpp"

namespace sluice::file {
namespace {

struct OpenFile {
  std::shared_ptr<Sharers> sharers;
  std::shared_ptr<PointerGuard> guard;
  Lifetime lifetime = Lifetime::world;
};

auto& open_files() { return immortal<std::unordered_map<MPI_File, OpenFile>>(); }

template <class Part>
Part part_of(MPI_File file, Part OpenFile::*part) {
  const Lock lock;
  const auto entry = open_files().find(file);
  return entry != open_files().end() ? entry->second.*part : nullptr;
}

// Agreements and locks take longer than a small call itself, and locks make large calls queue. That
// is worth it only where the limit was lowered: an MPI passes file data between ranks in pieces far
// below the default.
bool needs_sharers(const Limits& limits) { return limits.are_lowered(); }

RankTree tree_of(Communicator& opened_on, Key context) {
  const Lock lock;
  return {opened_on, context};
}

}  // namespace

Sharers::Sharers(const args::FileOpen& opened, RankTree its_tree)
    : tree(std::move(its_tree)),
      identity(opened.path, working_folder()),
      lock_file(identity.path, mix(tree.channel->id, tree.context)),
      mode_(opened.mode) {}

std::shared_ptr<Sharers> sharers_of(MPI_File file) { return part_of(file, &OpenFile::sharers); }

std::shared_ptr<PointerGuard> guard_of(MPI_File file) {
  return quirk::kAdvancesSharedByInt ? part_of(file, &OpenFile::guard) : nullptr;
}

void forget_files(Lifetime lifetime) {
  std::erase_if(open_files(), [&](const auto& entry) { return entry.second.lifetime == lifetime; });
  forget_writes(lifetime);
}

int open(Call<args::FileOpen> call) {
  const auto parent = recall(call.comm);
  if (!parent) return call.forward();
  const Key context = parent->next_key();
  const bool coordinates = needs_sharers(parent->channel->limits);
  if (call.path == nullptr || !(coordinates || quirk::kAdvancesSharedByInt || quirk::kWritesLate))
    return call.forward();

  const RankTree tree = tree_of(*parent, context);
  OpenFile file;
  file.lifetime = tree.channel->lifetime;
  if (!coordinates && quirk::kAdvancesSharedByInt && has_async_progress)
    file.guard = std::make_shared<PointerGuard>(tree, call.path);
  pass_on(call.forward());
  if (coordinates) file.sharers = std::make_shared<Sharers>(call, tree);
  start_counting_writes(*call.made, tree);
  const Lock lock;
  open_files()[*call.made] = std::move(file);
  return MPI_SUCCESS;
}

int set_atomicity(Call<args::FileSetAtomicity> call) {
  if (call.flag != 0 && sharers_of(call.file)) {
    small_calls_lock = true;
    await_collective_writes(call.file);  // From here on, small calls too move independently.
  }
  return call.forward();
}

int close(Call<args::FileClose> call) {
  // Taken out first, as another thread may be given the same handle once it is closed. But kept
  // until the MPI's barrier has shown that no rank needs the lock or an answer.
  OpenFile file;
  if (call.closed != nullptr) {
    stop_counting_writes(*call.closed);
    const Lock lock;
    if (auto entry = open_files().extract(*call.closed)) file = std::move(entry.mapped());
  }
  const int result = call.forward();
  file = {};
  close_unused_channels();
  return result;
}

}  // namespace sluice::file
