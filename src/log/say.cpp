#include "log/say.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "base/files.hpp"
#include "base/lifetime.hpp"
#include "base/text.hpp"
#include "log/backtrace.hpp"
#include "log/speaker.hpp"
#include "settings/settings.hpp"

namespace sluice {
namespace {

constexpr int kMostExplanations = 10;

std::atomic<Count> explanations = 0;

struct SeenTopics {
  std::mutex mutex;
  std::unordered_set<Key> topics;

  bool add(Key topic) {
    const std::lock_guard guard(mutex);
    return topics.insert(topic).second;
  }
};

const std::string& log_file_pattern() {
  static const auto* const pattern = new std::string(anchored(settings().log_file));
  return *pattern;
}

// The file is made at the first line, so a job with nothing to say leaves none.
bool append_to_log_file(std::string_view lines) {
  static std::atomic<bool> has_failed = false;
  if (log_file_pattern().empty() || has_failed) return false;
  const std::string path = with_fields(log_file_pattern());
  // Another user may have put a link at the name. Those such as /dev/stderr are the system's own.
  const int links = folder_of(path) == "/dev" || folder_of(path) == "/dev/fd" ? 0 : O_NOFOLLOW;
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | links, 0666);
  const bool is_written = file >= 0 && print_to(file, lines);
  if (!is_written && !has_failed.exchange(true)) {
    print_to(STDERR_FILENO,
             with_origin(text("cannot write to ", path, ": ",
                              errno == ELOOP ? "it is a symbolic link" : std::strerror(errno),
                              ". Give SLUICE_LOG_FILE another path.")));
  }
  if (file >= 0) close(file);
  return is_written;
}

}  // namespace

std::string with_origin(std::string_view message) { return text(own_name(), ": ", message); }

bool print_to(int descriptor, std::string_view lines) {
  std::string output;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    output += text("sluice: ", line, "\n");
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  }
  return write_all(descriptor, output);
}

void print(std::string_view lines) {
  print_to(STDERR_FILENO, lines);
  append_to_log_file(lines);
}

void log_line(std::string_view message) {
  if (!append_to_log_file(with_origin(message))) print_to(STDERR_FILENO, with_origin(message));
}

void settle_log_file() { log_file_pattern(); }

void warn_once(const char* topic, const std::string& warning) {
  const Key key = mix_text(0, topic);
  if (immortal<SeenTopics>().add(key) && elect_speaker(key)) say(warning);
}

void say_once(std::string_view call, std::string_view topic, std::string_view message,
              Detail detail) {
  const Site site = call_site();
  const Key key = mix_text(0, text(call, topic, site.place()).c_str());
  if (detail == Detail::backtrace) note_explanation();
  if (!immortal<SeenTopics>().add(key)) return;
  if (const Speaking speaking; elect_speaker(key)) {
    detail == Detail::backtrace ? explain(call, message)
                                : say(text(call, ": ", message, "\n  from ", site.spelt()));
  }
  await_speakers();
}

void explain(std::string_view call, std::string_view explanation) {
  note_explanation();
  const Count number = ++explanations;
  if (number > kMostExplanations) return;
  say(text(call, ": ", explanation, "\nbacktrace:\n", backtrace(),
           number == kMostExplanations ? "This rank explains no further errors." : ""));
}

void note_explanation() { std::atomic_ref(own_record->last_explanation).store(milliseconds_now()); }

bool has_just_explained(const RankRecord& record) {
  constexpr Count kLately = 5000;
  return record.last_explanation != 0 && record.last_explanation > milliseconds_now() - kLately;
}

}  // namespace sluice
