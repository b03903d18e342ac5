#include "log/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "base/files.hpp"
#include "base/text.hpp"

namespace sluice {
namespace {

std::atomic<int> own_rank = -1;
std::atomic<int> world_size = 0;
std::atomic<Key> world_key = 0;

// Slurm, PBS, LSF, Flux, Cobalt and Grid Engine.
std::string job_name() {
  for (const char* variable :
       {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "COBALT_JOBID", "JOB_ID"}) {
    const char* const name = std::getenv(variable);
    if (name != nullptr && *name != '\0') return name;
  }
  return hexadecimal(job_key() & 0xffffffff).substr(2);
}

std::string filled(std::string_view path, const std::string& rank) {
  std::string result;
  for (; !path.empty(); path.remove_prefix(1)) {
    const char field = path.size() > 1 && path[0] == '%' ? path[1] : '\0';
    if (field == 'j' || field == 'h' || field == 'r' || field == '%') {
      result += field == 'j' ? job_name() : field == 'h' ? host_name() : field == 'r' ? rank : "%";
      path.remove_prefix(1);
    } else {
      result += path[0];
    }
  }
  return result;
}

}  // namespace

void set_own_rank(int rank) { own_rank = rank; }

void set_job(Key key, int ranks) {
  world_key = key;
  world_size = ranks;
}

int rank_in_world() { return std::max(own_rank.load(), 0); }

int ranks_in_world() { return world_size; }

Key job_key() { return world_size > 0 ? world_key.load() : mix(getuid(), getppid()); }

std::string host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::string own_name() {
  return text(own_rank >= 0 ? text("rank ", own_rank.load()) : text("pid ", getpid()), " on ",
              host_name());
}

std::string with_fields(std::string_view path) {
  return filled(path, own_rank >= 0 ? text(own_rank.load()) : text("pid", getpid()));
}

std::string anchored(const std::string& path) {
  if (path.empty() || path.starts_with('/')) return path;
  std::string folder;
  for (const char letter : absolute_path("")) folder.append(letter == '%' ? 2 : 1, letter);
  return folder + path;
}

bool has_rank_field(std::string_view path) { return filled(path, "0") != filled(path, "1"); }

}  // namespace sluice
