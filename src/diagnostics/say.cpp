#include "diagnostics/say.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>

#include "base/text.hpp"
#include "diagnostics/backtrace.hpp"

namespace sluice {
namespace {

constexpr int kMostExplanations = 10;

std::atomic<int> own_rank = -1;
std::atomic<Count> explanations = 0;

}  // namespace

void set_own_rank(int rank) { own_rank = rank; }

int rank_in_world() { return std::max(own_rank.load(), 0); }

std::string with_origin(std::string_view message) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string who = own_rank >= 0 ? text("rank ", own_rank.load()) : text("pid ", getpid());
  return text(who, " on ", host.data(), ": ", message);
}

void print(std::string_view lines) {
  std::string output;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    output += text("sluice: ", line, "\n");
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  }
  for (std::string_view rest = output; !rest.empty();) {
    const ssize_t written = write(STDERR_FILENO, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return;
    if (written > 0) rest.remove_prefix(written);
  }
}

std::string with_backtrace(std::string_view call, std::string_view explanation) {
  const Count number = ++explanations;
  if (number > kMostExplanations) return "";
  return text(call, ": ", explanation, "\nbacktrace:\n", backtrace(),
              number == kMostExplanations ? "This rank explains no further errors." : "");
}

void explain(std::string_view call, std::string_view explanation) {
  if (const std::string lines = with_backtrace(call, explanation); !lines.empty()) say(lines);
}

}  // namespace sluice
