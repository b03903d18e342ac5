#include "comm/once.hpp"

#include <unordered_set>

#include "base/text.hpp"
#include "comm/channels.hpp"
#include "log/backtrace.hpp"
#include "log/say.hpp"

namespace sluice {
namespace {

// The first rank answers only inside MPI. Without an answer, twice is better than never.
constexpr std::chrono::seconds kVerdictPatience(2);

// For the speaker to print and the launcher to read it: an abort drops what is still unread.
constexpr std::chrono::milliseconds kTimeToBeHeard(300);

struct SeenTopics : std::unordered_set<Key> {};

bool is_new_here(Key topic) {
  const Lock lock;
  return immortal<SeenTopics>().insert(topic).second;
}

// Serves the claims of other ranks meanwhile.
void wait_for(std::chrono::milliseconds longest, auto is_over) {
  const Deadline deadline(longest);
  progress_until_locked([&] { return is_over() || deadline.has_passed(); });
}

bool wins_floor(Channel& world, Key topic) {
  {
    const Lock lock;
    world.listen();
    world.post(0, {.kind = Notice::Kind::claim, .id = topic});
  }
  wait_for(kVerdictPatience, [&] { return world.verdicts.contains(topic); });
  const Lock lock;
  return world.verdicts.try_emplace(topic, true).first->second;
}

}  // namespace

void say_once(std::string_view call, std::string_view topic, std::string_view message,
              Detail detail) {
  const std::string site = call_site();
  const Key key = mix_text(0, text(call, topic, site).c_str());
  if (!is_new_here(key)) return;
  const std::string lines = detail == Detail::backtrace
                                ? with_backtrace(call, message)
                                : text(call, ": ", message, "\n  from ", site);
  if (lines.empty()) return;
  const auto world = world_channel();
  if (!world || wins_floor(*world, key)) say(lines);
  if (world) wait_for(kTimeToBeHeard, [] { return false; });
}

}  // namespace sluice
