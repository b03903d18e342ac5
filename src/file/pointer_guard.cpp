#include "file/pointer_guard.hpp"

#include <unordered_map>

#include "file/position.hpp"
#include "file/view.hpp"
#include "progress/driver.hpp"

namespace sluice::file {
namespace {

auto& guards_by_context() { return immortal<std::unordered_map<Key, PointerGuard*>>(); }

}  // namespace

const bool PointerGuard::kListens = (Channel::on_roll_call = hear) != nullptr;

PointerGuard::PointerGuard(RankTree tree, const char* mpi_name)
    : tree_(std::move(tree)), mpi_name_(mpi_name), working_folder_(working_folder()) {
  const Lock lock;
  guards_by_context()[tree_.context] = this;
  if (tree_.shape.size > 1) start_driver(true);
}

PointerGuard::~PointerGuard() {
  const Lock lock;
  guards_by_context().erase(tree_.context);
}

void PointerGuard::hear(const Notice& notice, int sender) {
  const auto known = guards_by_context().find(notice.envelope.context);
  if (known != guards_by_context().end()) {
    known->second->call_roll(static_cast<Count>(notice.id), sender);
  }
}

// Several ranks may call at once. A neighbour's call comes before its part of the sum, so none can
// arrive once the roll is over.
void PointerGuard::call_roll(Count topic, std::optional<int> caller) {
  if (rolls_under_way_.insert(topic).second) spawn(answer(shared_from_this(), topic, caller));
}

void PointerGuard::await_roll(Count topic) {
  progress_until_locked([&] { return !rolls_under_way_.contains(topic); });
}

Task PointerGuard::answer(std::shared_ptr<PointerGuard> self, Count topic,
                          std::optional<int> caller) {
  const RankTree& tree = self->tree_;
  const Notice notice{.kind = Notice::Kind::roll_call,
                      .id = static_cast<std::uint64_t>(topic),
                      .envelope = {tree.context}};
  for (const int neighbour : tree.neighbours()) {
    if (neighbour != caller) tree.channel->post(neighbour, notice);
  }
  if (topic == kAboutTurns) self->prepare_turns();
  co_await Until([&] {
    return topic == kAboutTurns ? self->calls_without_turn_ == 0
                                : self->ordered_calls_entered_ >= topic;
  });
  // OMPIO lets no rank leave an ordered call before all have come. If one has, this is ROMIO.
  const bool has_left = topic != kAboutTurns && self->ordered_calls_left_ >= topic;
  Sums absentees;
  Failure outcome;
  co_await tree.add(mix(tree.context, topic), has_left ? 1 : 0, absentees, outcome);
  if (topic != kAboutTurns && absentees.of_all == 0) self->ordered_call_to_check_ = topic;
  self->rolls_under_way_.erase(topic);
}

// Not at the open, which would then cost every rank several queries of the file system.
void PointerGuard::prepare_turns() {
  const Whereabouts whereabouts(mpi_name_.c_str(), working_folder_);
  turns_.emplace(whereabouts.path, mix(tree_.channel->id, tree_.context));
  takes_turns_ = true;
}

Turns& PointerGuard::start_turns() {
  if (const Lock lock; !takes_turns_) call_roll(kAboutTurns);
  await_roll(kAboutTurns);
  return *turns_;
}

PointerGuard::Passage::Passage(PointerGuard& guard) : guard_(guard) {
  // Counted first, so that a roll call on another thread cannot miss it.
  ++guard_.calls_without_turn_;
  if (!guard_.takes_turns_) return;
  --guard_.calls_without_turn_;
  turn_.emplace(*guard_.turns_, Turn::Kind::whole);
}

PointerGuard::Passage::~Passage() {
  if (!turn_) --guard_.calls_without_turn_;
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
