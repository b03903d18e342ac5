#include "explain/last_word.hpp"

#include <algorithm>
#include <functional>
#include <thread>

#include "base/archive.hpp"
#include "base/record_file.hpp"
#include "call_table.hpp"
#include "explain/module.hpp"
#include "explain/threads.hpp"
#include "hang/observer.hpp"
#include "hang/summary.hpp"
#include "log/say.hpp"
#include "log/speaker.hpp"
#include "settings/settings.hpp"

namespace sluice::explain_module {
namespace {

hang::RankState state_in(const RankRecord& record) {
  hang::Observer observer;
  observer.look(record);
  return observer.state(record, 0);
}

// One rank speaks for the job, and one that is in a large transfer goes first.
bool is_chosen_to_speak(const hang::RankState& own) {
  const Key any = mix_text(0, "last word");
  const auto is_large = [](const hang::Operation& each) { return each.weight >= kFollowedSize; };
  if (std::ranges::none_of(own.awaited, is_large)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return elect_speaker(any);
  }
  if (!elect_speaker(mix_text(any, "size"))) return false;
  elect_speaker(any);
  return true;
}

// The frames in which Sluice learnt of the ending are no sign of an MPI call.
Stack without_handlers(Stack stack) {
  const auto signal = std::find_if(stack.rbegin(), stack.rend(), std::mem_fn(&Frame::is_of_signal));
  const auto is_foreign = [](const Frame& frame) { return frame.owner != Frame::Owner::sluice; };
  stack.erase(stack.begin(), signal != stack.rend() ? std::prev(signal.base())
                                                    : std::ranges::find_if(stack, is_foreign));
  return stack;
}

void note_in_record(const Ending& ending, const char* name, std::vector<Site> callers) {
  callers.resize(std::min<std::size_t>(callers.size(), 3));
  set_text(own_record->callers, packed(callers));
  set_text(own_record->ending_name, name);
  own_record->ending =
      ending.kind == Ending::Kind::failure ? RankRecord::kFailed : RankRecord::kTerminated;
}

// With the ranks on this host that are still there.
void say_last_word(const Ending& ending, const std::string& call) {
  const auto record = copy_of_record();
  hang::RankState own = state_in(*record);
  if (own.call.empty()) own.call = call;
  if (!is_chosen_to_speak(own)) return;
  hang::RankStates states{{own.rank, own}};
  for (const auto& file : RecordFile::all_on_host(kCallTableKey)) {
    if (!file->read(0, *record) || record->job != own.job) continue;
    const hang::RankState other = state_in(*record);
    states.emplace(other.rank, other);
  }
  print(hang::last_word_on(
      states, {.has_ended = true, .was_signalled = ending.kind != Ending::Kind::failure}));
}

}  // namespace

void explain_ending(Ending ending) {
  bool others_may_speak = services.is_tallying();
  {
    const Speaking speaking;
    const Stack stack = without_handlers(stack_of(ending.thread));
    const std::string call = call_on(stack, ending.calls);
    // A program that aborts knows why, and one in Finalize is only waiting for the others.
    const bool is_deliberate = call == "MPI_Abort";
    const char* const name = is_deliberate ? "MPI_Abort" : ending.name;
    note_in_record(ending, name, callers_on(stack));
    if (settings().explain_crashes && own_record->is_watched == 0) {
      const bool has_word = !call.empty() && !is_deliberate && call != "MPI_Finalize" &&
                            ending.kind != Ending::Kind::other && !has_just_explained(*own_record);
      if (has_word) say_last_word(ending, call);
      others_may_speak = others_may_speak || has_word || ending.kind == Ending::Kind::terminated;
    }
    services.report_own_calls(name);
  }
  if (others_may_speak) await_speakers();
}

}  // namespace sluice::explain_module
