#include "tool/launcher.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/files.hpp"
#include "base/text.hpp"

namespace sluice::tool {
namespace {

// An option takes one value unless it is listed here. So a launcher's new option cannot turn its
// value into the program, after which the options that drop Sluice would go unmended.
struct Grammar {
  const char* kinds;
  const char* letters;   // Where short options can be run together, those that take no value.
  const char* switches;  // Without their dashes.
  const char* pairs;     // Take a name and a value.
};

constexpr std::array<Grammar, 7> kGrammars{{
    {"openmpi|other", nullptr,
     "[dqsvV]|allow-run-as-root|bind-to-*|by@(core|node|slot|socket)|continuous|debug|debug-d*|"
     "disable-*|display-*|do-not-*|dvm|enable-*|fwd-*|get-stack-traces|index-argv-by-rank|"
     "leave-session-attached|merge-stderr-to-stdout|no*(-)@(local|oversubscribe|prefix|vm)|"
     "output-proctable|oversubscribe|pernode|preload-binary|quiet|report-@(bindings|child*|state*)|"
     "set-cwd-to-session-dir|show-progress|stop-*|@(tag|timestamp)-output|tv|use-*|verbose|xml",
     "*mca"},
    {"hydra", nullptr,
     "[lvV]|?(g)env@(all|none)|disable-*|enable-*|hybrid-hosts|info|nolocal|ordered-output|"
     "pmi-port|prepend-rank|print-*|profile|rr|skip-launch-node|verbose|check?(_mpi)|gdb|trace",
     "?(g)env"},
    {"slurm", "EHIKOQVXZhklsuv",
     "bcast|compress|contiguous|disable-status|exact|exclusive|external-launcher|hold|immediate|"
     "kill-on-bad-exit|label|multi-prog|nice|no-*|over@(commit|lap|subscribe)|preserve-env|"
     "propagate|pty|quiet|quit-on-interrupt|reboot|resv-ports|send-libs|spread-job|test-only|"
     "unbuffered|use-min-nodes|verbose|x11",
     ""},
    {"pals", nullptr,
     "[lv]|?(g)env@(all|none)|?(no-)@(abort-on-failure|label|line-buffer|transfer|vni)|verbose",
     "?(g)env"},
    {"flux", "luvx", "dry-run|exclusive|label-io|progress|quiet|unbuffered|verbose|wait|watch", ""},
    {"aprun", nullptr, "[BCTbq]|batch-args|bypass-app-transfer|quiet|reconnect|ss|sync-output", ""},
    {"jsrun", "", "", ""},
}};

// How many of the next words belong to this option.
std::size_t values_of(const Grammar& grammar, const std::string& option, const std::string& next) {
  const std::string name = option.substr(std::min(option.find_first_not_of('-'), option.size()));
  if (name.empty() || name.find('=') != std::string::npos || matches(name, grammar.switches))
    return 0;
  if (matches(name, grammar.pairs)) return next.find('=') == std::string::npos ? 2 : 1;
  if (option.starts_with("--")) return 1;
  // In -n4 and -pdebug the value is part of the word, and in -ln it is not.
  if (matches(name, "*[0-9]*")) return 0;
  if (grammar.letters == nullptr) return 1;
  return name.find_first_not_of(grammar.letters) == name.size() - 1 ? 1 : 0;
}

// Open MPI also looks in the working directory.
std::string program_file(const std::string& word) {
  const std::string here = absolute_path(word);
  std::string file = find_command(word);
  if (file.empty() && is_file(here)) file = here;
  return access(file.c_str(), X_OK) == 0 ? file : "";
}

// In one section of `a : b`. Returns its size if it has no program.
std::size_t find_program(const Grammar& grammar, Arguments section) {
  std::vector<std::size_t> values;
  std::size_t at = 0;
  for (; at < section.size() && section[at].starts_with('-'); ++at) {
    if (at + 1 == section.size() || section[at + 1].starts_with('-')) continue;
    const std::size_t count = values_of(grammar, section[at], section[at + 1]);
    if (count == 1) values.push_back(at + 1);
    at = std::min(at + count, section.size() - 1);
  }
  if (at < section.size() && !program_file(section[at]).empty()) return at;
  // The program is on other hosts alone, or it follows a switch that the grammar lacks.
  std::ranges::reverse(values);
  for (const std::size_t value : values) {
    const std::string file = program_file(section[value]);
    if (!file.empty() && (value + 1 == section.size() || file_contains(file, "MPI_Init")))
      return value;
  }
  return at;
}

// mpirun_rsh takes options, which may be abbreviated; then a host for each rank, unless an option
// names the hosts; and then words of the form NAME=VALUE.
std::size_t find_rsh_program(Arguments line) {
  std::size_t at = 1;
  std::size_t hosts = 0;
  bool hosts_follow = true;
  for (; at < line.size() && line[at].starts_with('-'); ++at) {
    const std::string& option = line[at];
    const bool is_apart =
        !matches(option, "*=*") && matches(option, "+(-)@(n|np|c*|dpms*|ho*|la*|p*|sg|sp*)");
    if (is_apart && ++at == line.size()) break;
    if (matches(option, "+(-)n*")) hosts = std::atoi(&line[at][line[at].find('=') + 1]);
    if (matches(option, "+(-)@(ho|p)*")) hosts_follow = false;
  }
  if (hosts_follow && hosts < line.size() - at && !matches(line[at], "*=*")) at += hosts;
  while (at < line.size() && matches(line[at], "*=*")) ++at;
  return at;
}

std::string kind_of_mpiexec(const std::string& command, const std::string& path) {
  if (matches(path, "*/@(orterun|prterun|prte)")) return "openmpi";
  if (matches(path, "*/mpiexec.hydra")) return "hydra";
  if (matches(path, "*/mpirun_rsh")) return "rsh";
  if (matches(path, "*/pals/[0-9]*/bin/mpi*")) return "pals";
  const Output version = run({command, "--version"}, Stderr::kept);
  if (version.has("*Open MPI*|*OpenRTE*")) return "openmpi";
  return version.has("*HYDRA*|*Intel?R? MPI*") ? "hydra" : "other";
}

}  // namespace

Launcher identify_launcher(Arguments line) {
  const std::string name(name_of(line[0]));
  const std::string path = real_path(find_command(line[0]));
  if (name == "srun") return {"slurm", path};
  if (name == "aprun" || name == "jsrun") return {name, path};
  if (name == "flux" && line.size() > 1 && matches(line[1], "run|submit")) return {name, path};
  if (!matches(name, "mpirun*|mpiexec*|orterun|prterun|oshrun")) return {};
  return {kind_of_mpiexec(line[0], path), path};
}

std::vector<std::size_t> find_programs(const Launcher& launcher, Arguments line) {
  if (launcher.kind.empty()) return {0};
  if (launcher.kind == "rsh") {
    const std::size_t program = find_rsh_program(line);
    return program < line.size() ? std::vector{program} : std::vector<std::size_t>{};
  }
  const Grammar& grammar = *std::ranges::find_if(
      kGrammars, [&](const Grammar& each) { return matches(launcher.kind, each.kinds); });
  std::vector<std::size_t> programs;
  for (std::size_t start = launcher.kind == "flux" ? 2 : 1, end = 0; start < line.size();
       start = end + 1) {
    for (end = start; end < line.size() && line[end] != ":";) ++end;
    const std::size_t program = start + find_program(grammar, line.subspan(start, end - start));
    if (program < end) programs.push_back(program);
  }
  return programs;
}

}  // namespace sluice::tool
