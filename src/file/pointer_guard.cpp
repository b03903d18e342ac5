#include "file/pointer_guard.hpp"

#include <unordered_map>

#include "file/position.hpp"
#include "file/view.hpp"
#include "progress/async.hpp"

namespace sluice::file {
namespace {

auto& guards_by_context() { return immortal<std::unordered_map<Key, PointerGuard*>>(); }

}  // namespace

PointerGuard::PointerGuard(RankTree tree, const char* mpi_name)
    : tree_(std::move(tree)), mpi_name_(mpi_name), working_folder_(working_folder()) {
  const Lock lock;
  guards_by_context()[tree_.context] = this;
  if (tree_.shape.size == 1) return;
  for (const int neighbour : tree_.neighbours()) tree_.channel->listen_to(neighbour);
  keep_listening();
}

PointerGuard::~PointerGuard() {
  const Lock lock;
  guards_by_context().erase(tree_.context);
}

void PointerGuard::hear(const Notice& notice, int sender) {
  const auto known = guards_by_context().find(notice.context);
  if (known != guards_by_context().end()) {
    known->second->call_roll(static_cast<Count>(notice.id), sender);
  }
}

// Several ranks may call at once. A neighbour's call comes before its part of the sum, so none can
// arrive once the roll is over.
void PointerGuard::call_roll(Count topic, std::optional<int> caller) {
  if (rolls_under_way_.insert(topic).second)
    spawn(answer(shared_from_this(), topic, caller), tree_.channel->lifetime);
}

void PointerGuard::await_roll(Count topic) {
  progress_until_locked([&] { return !rolls_under_way_.contains(topic); });
}

Task PointerGuard::answer(std::shared_ptr<PointerGuard> self, Count topic,
                          std::optional<int> caller) {
  const RankTree& tree = self->tree_;
  const Notice notice{.kind = Notice::Kind::roll_call,
                      .id = static_cast<std::uint64_t>(topic),
                      .context = tree.context};
  for (const int neighbour : tree.neighbours()) {
    if (neighbour != caller) tree.channel->post(neighbour, notice);
  }
  if (topic == kAboutLocking) self->prepare_lock_file();
  co_await Until([&] {
    return topic == kAboutLocking ? self->unlocked_calls_ == 0
                                  : self->ordered_calls_entered_ >= topic;
  });
  // OMPIO lets no rank leave an ordered call before all have come. If one has, this is ROMIO.
  const bool has_left = topic != kAboutLocking && self->ordered_calls_left_ >= topic;
  Sums absentees;
  Failure outcome;
  co_await tree.add(mix(tree.context, topic), has_left ? 1 : 0, absentees, outcome);
  if (topic != kAboutLocking && absentees.of_all == 0) self->ordered_call_to_check_ = topic;
  self->rolls_under_way_.erase(topic);
}

// Not at the open, which would then cost every rank several queries of the file system.
void PointerGuard::prepare_lock_file() {
  const FileIdentity identity(mpi_name_.c_str(), working_folder_);
  lock_file_.emplace(identity.path, mix(tree_.channel->id, tree_.context));
  is_locking_ = true;
}

LockFile& PointerGuard::start_locking() {
  if (const Lock lock; !is_locking_) call_roll(kAboutLocking);
  await_roll(kAboutLocking);
  return *lock_file_;
}

PointerGuard::WholeCall::WholeCall(PointerGuard& guard) : guard_(guard) {
  // Counted first, so that a roll call on another thread cannot miss it.
  ++guard_.unlocked_calls_;
  if (!guard_.is_locking_) return;
  --guard_.unlocked_calls_;
  lock_.emplace(*guard_.lock_file_, FileLock::Kind::whole);
}

PointerGuard::WholeCall::~WholeCall() {
  if (!lock_) --guard_.unlocked_calls_;
}

std::optional<MPI_Offset> PointerGuard::enter_ordered_call(MPI_File file, Count bytes) {
  {
    const Lock lock;
    ++ordered_calls_entered_;
    if (!may_lose_shared_pointer(product_or_huge(bytes, tree_.shape.size))) return {};
    call_roll(ordered_calls_entered_);
  }
  await_roll(ordered_calls_entered_);
  return shared_position(file);
}

bool PointerGuard::leave_ordered_call() {
  bool must_check = false;
  // In one step, or a roll call could count this rank as present after it has gone on.
  progress_until_locked([&] {
    if (rolls_under_way_.contains(ordered_calls_entered_)) return false;
    ordered_calls_left_ = ordered_calls_entered_;
    must_check = ordered_call_to_check_ == ordered_calls_left_;
    return true;
  });
  return must_check;
}

// Nothing says which I/O component has the file, so this goes by what the pointer did. When a rank
// looked, ROMIO may have served the lower ranks, but no MPI had served it or those above.
void PointerGuard::mend(const char* call_name, MPI_File file, Count bytes,
                        std::optional<MPI_Offset> start) {
  const Sums sizes = tree_.add_up(call_name, bytes);
  if (!may_lose_shared_pointer(sizes.of_all)) return;
  const Count etype_size = FileView(file).etype_size;
  const Count least_advance = (sizes.of_all - sizes.of_lower_ranks) / etype_size;
  const bool fell_short = start && shared_position(file).value_or(-1) < *start + least_advance;
  const Sums witnesses = tree_.add_up(call_name, fell_short ? 1 : 0);
  if (witnesses.of_all == 0) return;
  const bool is_first_witness = fell_short && witnesses.of_lower_ranks == 0;
  const Count agreed_start = tree_.add_up(call_name, is_first_witness ? *start : 0).of_all;
  set_shared_position(call_name, file, tree_, agreed_start + sizes.of_all / etype_size);
}

}  // namespace sluice::file
