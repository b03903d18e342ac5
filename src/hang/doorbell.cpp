#include "hang/doorbell.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"

namespace sluice::hang {
namespace {

int open_pipe(const std::string& process, int number, int mode) {
  const std::string path = text(process, "/fd/", number);
  struct stat facts {};
  const bool is_pipe = stat(path.c_str(), &facts) == 0 && S_ISFIFO(facts.st_mode);
  return is_pipe && facts.st_uid == geteuid() ? open(path.c_str(), mode | O_NONBLOCK) : -1;
}

// Returns where the answer will come.
std::optional<int> ask(const std::string& process) {
  for (const std::string& thread : names_in(process + "/task")) {
    const std::string name = read_file(text(process, "/task/", thread, "/comm")).value_or("");
    int rings = 0;
    int answers = 0;
    if (std::sscanf(name.c_str(), "sluice:%x:%x", &rings, &answers) != 2) continue;
    const int reader = open_pipe(process, answers, O_RDONLY);
    const int bell = open_pipe(process, rings, O_WRONLY);
    std::array<char, 4096> stale{};
    while (read(reader, stale.data(), stale.size()) > 0) continue;
    const bool has_rung = reader >= 0 && write(bell, &Doorbell::kQuestion, 1) == 1;
    close(bell);
    if (has_rung) return reader;
    close(reader);
  }
  return std::nullopt;
}

std::string line_from(int reader, std::chrono::steady_clock::time_point deadline) {
  std::string line;
  while (!line.ends_with('\n')) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd wanted{reader, POLLIN, 0};
    std::array<char, 4096> part{};
    if (poll(&wanted, 1, std::max(static_cast<int>(left.count()), 0)) <= 0) return "";
    const ssize_t length = read(reader, part.data(), part.size());
    if (length <= 0) return "";
    line.append(part.data(), length);
  }
  line.pop_back();
  return line;
}

}  // namespace

Doorbell::Doorbell() {
  std::array<int, 2> ends{};
  if (pipe2(rings_.data(), O_CLOEXEC) != 0 || pipe2(ends.data(), O_CLOEXEC) != 0) return;
  close(ends[0]);
  answers_ = ends[1];
}

std::string Doorbell::thread_name() const {
  std::array<char, 16> name{};
  const bool fits = std::snprintf(name.data(), name.size(), "sluice:%x:%x", rings_[0], answers_) <
                    std::ssize(name);
  return fits ? name.data() : "sluice-explain";
}

void Doorbell::ring(char reason) const {
  [[maybe_unused]] const ssize_t written = write(rings_[1], &reason, 1);
}

char Doorbell::await() const {
  char reason = 0;
  while (read(rings_[0], &reason, 1) < 0 && errno == EINTR) continue;
  return reason;
}

// If the asker has gone, this fails with a SIGPIPE that the thread has blocked.
void Doorbell::answer(const std::string& line) const { write_all(answers_, line + "\n"); }

std::vector<std::string> ask_ranks_here() {
  std::vector<int> readers;
  for (const std::string& name : names_in("/proc")) {
    if (name[0] < '1' || name[0] > '9') continue;
    if (const auto reader = ask("/proc/" + name)) readers.push_back(*reader);
  }
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  std::vector<std::string> lines;
  for (const int reader : readers) {
    if (std::string line = line_from(reader, deadline); !line.empty()) lines.push_back(line);
    close(reader);
  }
  return lines;
}

}  // namespace sluice::hang
