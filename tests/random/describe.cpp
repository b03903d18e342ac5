#include <array>

#include "program.h"

namespace {

std::string number_or_any(int value) { return value == kAny ? "any" : std::to_string(value); }

}  // namespace

std::string describe(const Episode& episode, int id) {
  constexpr std::array kForms{"blocking", "nonblocking", "persistent"};
  constexpr std::array kModes{" send", " ssend", " bsend", " rsend"};
  constexpr std::array kProbes{"", ", after Probe", ", after Iprobe", ", after Mprobe",
                               ", after Improbe"};
  constexpr std::array kNames{"world", "duplicate", "reversed", "overtaking"};
  const Operation& operation = episode.operations[id];
  const Shape& shape = operation.shape;
  std::string text = "#" + std::to_string(id) + " " + kForms[operation.form];
  text += operation.is_send ? kModes[operation.mode] : " receive";
  text += " of " + std::to_string(shape.bytes) + " bytes";
  if (shape.leaf != 1) text += " in elements of " + std::to_string(shape.leaf);
  if (shape.block != 0) text += " in blocks of " + std::to_string(shape.block);
  text += (operation.is_send ? " to " : " from ") + number_or_any(operation.peer);
  text += ", tag " + number_or_any(operation.tag) + ", on ";
  text += kNames[episode.streams[operation.stream].communicator];
  text += kProbes[operation.probe];
  if (operation.cancels != 0) text += ", cancelled " + std::to_string(operation.cancels) + " times";
  if (operation.partner != kNone) text += ", matches #" + std::to_string(operation.partner);
  return operation.may_truncate ? text + ", may truncate" : text;
}

std::string describe(const Episode& episode, const Step& step) {
  constexpr std::array kKinds{"start",   "claim", "", "Sendrecv", "Sendrecv_replace",
                              "Barrier", "sleep"};
  constexpr std::array kCompletions{"Wait",    "Test",        "Request_get_status", "Waitall",
                                    "Testall", "Waitsome",    "Testsome",           "Waitany",
                                    "Testany", "Request_free"};
  std::string text =
      step.kind == Step::kComplete ? kCompletions[step.completion] : kKinds[step.kind];
  for (const int id : step.operations) {
    text += " " + (step.operations.size() > 2 ? "#" + std::to_string(id) : describe(episode, id));
  }
  return text;
}
