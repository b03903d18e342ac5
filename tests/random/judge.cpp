// Holds what a rank received against MPI's matching rules.
#include <algorithm>

#include "play.h"

namespace {

std::string text_of(const Envelope& envelope) {
  return std::to_string(envelope.bytes) + " bytes from " + std::to_string(envelope.source) +
         " with tag " + std::to_string(envelope.tag);
}

class Judge {
 public:
  Judge(const Episode& episode, const std::vector<Outcome>& outcomes, int limit)
      : episode_(episode), outcomes_(outcomes), limit_(limit) {}

  // In the order of posting, each receive has the first message left that fits it, of the sender
  // that its status names. Without an order it may have any that is left.
  void check(const Stream& stream) const {
    std::vector<int> left = stream.sends;
    for (const int id : stream.receives) {
      const Operation& receive = episode_.operations[id];
      const auto match = std::ranges::find_if(left, [&](int send) {
        if (!stream.is_pool) return send == receive.partner;
        return episode_.operations[send].actor.rank == outcomes_[id].envelope.source &&
               (stream.is_ordered || objection(send, id).empty());
      });
      if (match == left.end()) {
        fail(describe(episode_, id) + " has class " + std::to_string(outcomes_[id].error) +
             " and " + text_of(outcomes_[id].envelope) + ", which are no message that is left");
      }
      if (const std::string text = objection(*match, id); !text.empty()) {
        fail(describe(episode_, id) + " " + text + "; it met " + describe(episode_, *match));
      }
      left.erase(match);
    }
  }

 private:
  // Why this receive cannot have had that message, or nothing.
  [[nodiscard]] std::string objection(int send, int receive) const {
    const Operation& message = episode_.operations[send];
    const Outcome& outcome = outcomes_[receive];
    const int room = episode_.operations[receive].shape.bytes;
    const bool is_truncated = message.shape.bytes > room;
    Envelope due{message.actor.rank, message.tag, message.shape.bytes};
    if (outcome.probed && outcome.probed != due) return "probed " + text_of(*outcome.probed);
    if (outcome.error != (is_truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS)) {
      return "has error class " + std::to_string(outcome.error);
    }
    // MPI says neither what a truncated receive counts, nor how much of its room is filled.
    if (is_truncated) due.bytes = outcome.envelope.bytes;
    if (outcome.envelope != due) return "has " + text_of(outcome.envelope);
    if (is_truncated && room < limit_) return "";  // It may hold the start of a marker.

    Bytes bytes = contents(episode_, send, outcomes_[send].attempt);
    bytes.resize(room, kBlank);
    if (bytes == outcome.received) return "";
    for (int place = 0; place < room; ++place) {
      const unsigned char byte = outcome.received[place];
      if (byte != bytes[place] && !(is_truncated && byte == kBlank)) {
        return (byte == kBlank ? "lacks byte " : "has a foreign byte at ") + std::to_string(place);
      }
    }
    return "";
  }

  const Episode& episode_;
  const std::vector<Outcome>& outcomes_;
  int limit_;
};

}  // namespace

void judge(const Job& job, const Episode& episode, const std::vector<Outcome>& outcomes) {
  for (int id = 0; id < std::ssize(outcomes); ++id) {
    const Outcome& outcome = outcomes[id];
    if (episode.operations[id].is_send && outcome.error != MPI_SUCCESS) {
      fail(describe(episode, id) + " has error class " + std::to_string(outcome.error));
    }
    if (!episode.operations[id].is_send && outcome.is_done && !outcome.memory->is_blank()) {
      fail(describe(episode, id) + " wrote outside its room, or after it was complete");
    }
  }
  for (const Stream& stream : episode.streams) {
    if (!stream.sends.empty() && episode.operations[stream.sends[0]].peer == job.rank) {
      Judge(episode, outcomes, job.rules.limit).check(stream);
    }
  }
}
