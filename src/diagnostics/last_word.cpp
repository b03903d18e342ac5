#include "diagnostics/last_word.hpp"

#include <algorithm>
#include <functional>
#include <thread>

#include "base/text.hpp"
#include "diagnostics/high_water.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/signature.hpp"
#include "hang/size_advice.hpp"
#include "log/floor.hpp"
#include "log/say.hpp"

namespace sluice {
namespace {

using high_water::Message;

// "MPI_Send (1000 bytes to rank 1)"
std::string spelt_message(const RecordedCall& call, Count bytes) {
  std::string details = bytes >= 0 ? text(call.is_receive() ? "up to " : "", bytes, " bytes") : "";
  const auto add = [&](const char* role, const char* words) {
    const auto rank = call.get<int>(role);
    if (!rank || (*rank < 0 && *rank != MPI_ANY_SOURCE)) return;
    details +=
        text(details.empty() ? "" : " ", words, *rank >= 0 ? text(" rank ", *rank) : " any rank");
  };
  add("dest", "to");
  add("source", "from");
  add("target", "at");
  add("root", "rooted at");
  return text(call.name(), details.empty() ? "" : text(" (", details, ")"));
}

// The largest message that may be what has failed.
std::optional<Message> suspect_in(const Ending& ending, const std::string& call) {
  std::vector<Message> messages = high_water::unfinished();
  std::erase_if(messages, [&](const Message& message) {
    const bool is_one_sided = RecordedCall(message.call).has("target");
    return !message.is_awaited &&
           (message.is_room || (is_one_sided && !call.starts_with("MPI_Win")));
  });
  // A receive whose room is no record may have met a message that is.
  const auto own = noted_call(ending.notes, call);
  if (own && own->is_receive() && ending.kind == Ending::Kind::failure) {
    messages.push_back({ending.notes.last_with_buffers, own->bytes(), true, {}, true});
  }
  if (messages.empty()) return std::nullopt;
  const Message largest = std::ranges::max(messages, {}, &Message::bytes);
  const Count piece = std::min(largest.bytes, high_water::limit());
  if (piece < hang::kSuspiciousSize || piece <= high_water::largest_success()) return std::nullopt;
  return largest;
}

std::string heading(const Ending& ending, const std::string& call,
                    const std::optional<Message>& suspect) {
  const std::string start = text("ended by ", ending.name, " inside ");
  const std::string words =
      suspect ? spelt_message(RecordedCall(suspect->call), suspect->bytes) : "";
  if (suspect && RecordedCall(suspect->call).name() == call) return start + words;
  const auto own = noted_call(ending.notes, call);
  std::string line = start + (own ? spelt_message(*own, own->bytes()) : call);
  if (suspect) return text(line, ", with ", words, " unfinished");
  if (own || ending.notes.last_with_buffers.number == 0) return line;
  const RecordedCall last(ending.notes.last_with_buffers);
  // An MPI that jumps to its error handler leaves no frame of the call.
  return text(call == kUnnamedCall ? start + "or after " : line + ", after ",
              spelt_message(last, last.bytes()));
}

std::string history() {
  const Count bytes = high_water::largest_success();
  if (bytes == 0)
    return text("No message of ", high_water::kFirstMark, " bytes had yet succeeded here.");
  return text("The largest message that had succeeded here had ", bytes, " bytes.");
}

std::string advice(const Ending& ending, const Message& suspect) {
  const auto age =
      std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now() - suspect.start);
  return text("\nSize is a likely cause, ",
              ending.kind == Ending::Kind::terminated
                  ? text("if the job hung: that message was begun ", age.count(), " s ago")
                  : "unless the MPI names another",
              ". Try ",
              hang::limit_to_try(std::min(suspect.bytes, high_water::limit()),
                                 high_water::largest_success()));
}

// One rank speaks for the job, and one that can blame a size goes first.
bool takes_floor(bool has_suspect) {
  const Key any = mix_text(0, "last word");
  if (!has_suspect) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return take_floor(any);
  }
  if (!take_floor(mix_text(any, "size"))) return false;
  take_floor(any);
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

void say_last_word(const Ending& ending, const Stack& stack, const std::string& call) {
  const std::optional<Message> suspect = suspect_in(ending, call);
  if (!takes_floor(suspect.has_value())) return;
  const std::vector<Site> callers = callers_on(stack);
  say(text(heading(ending, call, suspect), callers.empty() ? "" : "\n  from " + callers[0].spelt(),
           "\n", history(), suspect ? advice(ending, *suspect) : ""));
}

}  // namespace

void explain_ending(Ending ending) {
  bool others_may_speak = ending.kind == Ending::Kind::terminated || is_tallying();
  {
    const Speaking speaking;
    const Stack stack = without_handlers(stack_of(ending.thread));
    const std::string call = call_on(stack, ending.notes);
    // A program that aborts knows why, and one in Finalize is only waiting for the others.
    const bool is_deliberate = call == "MPI_Abort";
    if (!call.empty() && !is_deliberate && call != "MPI_Finalize" &&
        ending.kind != Ending::Kind::other && !has_just_explained()) {
      say_last_word(ending, stack, call);
      others_may_speak = true;
    }
    deliver_partial_report(is_deliberate ? "MPI_Abort" : ending.name);
  }
  if (others_may_speak) await_speakers();
}

}  // namespace sluice
