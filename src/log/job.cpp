#include "log/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "base/files.hpp"
#include "base/record.hpp"
#include "base/text.hpp"

namespace sluice {
namespace {

std::string job_name() {
  const std::string name = batch_job();
  return !name.empty() ? name : hexadecimal(job_key() & 0xffffffff).substr(2);
}

bool has_rank() { return std::atomic_ref(own_record->rank) > 0; }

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

void set_own_rank(int rank) { std::atomic_ref(own_record->rank).store(rank + 1); }

void set_job(Key key, int ranks) {
  std::atomic_ref(own_record->job).store(key);
  std::atomic_ref(own_record->ranks).store(ranks);
}

int rank_in_world() { return std::max(std::atomic_ref(own_record->rank) - 1, 0); }

int ranks_in_world() { return std::atomic_ref(own_record->ranks); }

Key job_key() {
  return ranks_in_world() > 0 ? std::atomic_ref(own_record->job).load() : mix(getuid(), getppid());
}

// Slurm, PBS, LSF, Flux, Cobalt and Grid Engine.
std::string batch_job() {
  for (const char* variable :
       {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "COBALT_JOBID", "JOB_ID"}) {
    const char* const name = std::getenv(variable);
    if (name != nullptr && *name != '\0') return name;
  }
  return "";
}

std::string host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::string own_name() {
  return text(has_rank() ? text("rank ", rank_in_world()) : text("pid ", getpid()), " on ",
              host_name());
}

std::string with_fields(std::string_view path) {
  return filled(path, has_rank() ? text(rank_in_world()) : text("pid", getpid()));
}

std::string anchored(const std::string& path) {
  if (path.empty() || path.starts_with('/')) return path;
  std::string folder;
  for (const char letter : absolute_path("")) folder.append(letter == '%' ? 2 : 1, letter);
  return folder + path;
}

bool has_rank_field(std::string_view path) { return filled(path, "0") != filled(path, "1"); }

}  // namespace sluice
