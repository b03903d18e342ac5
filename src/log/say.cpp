#include "log/say.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <mutex>
#include <unordered_set>

#include "base/lifetime.hpp"
#include "base/text.hpp"
#include "log/backtrace.hpp"

namespace sluice {
namespace {

constexpr int kMostExplanations = 10;

std::atomic<int> own_rank = -1;
std::atomic<Count> explanations = 0;
std::atomic<WarningSink> warning_sink = nullptr;

struct WarnedTopics {
  std::mutex mutex;
  std::unordered_set<Key> topics;

  bool add(Key topic) {
    const std::lock_guard guard(mutex);
    return topics.insert(topic).second;
  }
};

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

void warn_once(const char* topic, const std::string& warning) {
  const Key key = mix_text(0, topic);
  if (!immortal<WarnedTopics>().add(key)) return;
  const WarningSink sink = warning_sink;
  if (sink == nullptr || !sink(key, with_origin(warning))) say(warning);
}

void set_warning_sink(WarningSink sink) { warning_sink = sink; }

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
