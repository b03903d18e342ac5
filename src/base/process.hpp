// What /proc tells of a process, or of a thread by its ID.
#pragma once

#include <cstdio>
#include <string>

#include "base/files.hpp"
#include "base/text.hpp"

namespace sluice {

struct ProcessStatus {
  static ProcessStatus of(int id) {
    const std::string line = read_file(text("/proc/", id, "/stat")).value_or("");
    ProcessStatus status;
    if (const std::size_t name_end = line.rfind(") "); name_end != std::string::npos) {
      std::sscanf(&line[name_end],
                  ") %c %d %*d %*d %*d %*d %*u %*u %*u %*u %*u %*u %*u %*d %*d %*d %*d %d",
                  &status.state, &status.parent, &status.threads);
    }
    return status;
  }

  // A main thread that has left before the others is a zombie too.
  [[nodiscard]] bool has_ended() const { return state == 'X' || (state == 'Z' && threads <= 1); }

  char state = 'X';
  int parent = 0;
  int threads = 0;
};

}  // namespace sluice
