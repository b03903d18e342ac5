// The compiled half of `sluice`: all that it does but to start a job.
//
//   sluice-tool plan SCRIPT LIBEXEC LIBRARY PRELOAD WORD...   checks the command line of `sluice`,
//                                                             and prints what plan.sh is to do
//   sluice-tool run SCRIPT LIBEXEC LIBRARY PRELOAD WORD...    carries out one that starts no job
//   sluice-tool where|watch ...                               see tool/where.hpp
#include <unistd.h>

#include <cstdlib>

#include "build_facts.hpp"
#include "log/say.hpp"
#include "tool/launcher.hpp"
#include "tool/options.hpp"
#include "tool/where.hpp"

namespace sluice::tool {
namespace {

// In `mpirun sluice ./app`, one rank warns for all.
bool is_first_rank() {
  for (const char* name : {SLUICE_RANK_VARIABLES}) {
    if (!variable(name).empty()) return variable(name) == "0";
  }
  return true;
}

// A job that would stop in MPI_Init must not first wait in a queue.
Settings checked_settings(const Installation& installation) {
  const Configuration read = read_configuration(environ, installation.site_file());
  if (read.settings.disable) return read.settings;
  if (!read.errors.empty()) throw Refusal{read.errors, 2};
  if (read.settings.watchdog_abort && read.settings.watchdog == Duration::zero() &&
      is_first_rank()) {
    print_to(STDERR_FILENO,
             "--watchdog-abort (SLUICE_WATCHDOG_ABORT) does nothing without a watchdog. Add one, "
             "as in --watchdog=10m.");
  }
  return read.settings;
}

std::string plan_job(const Installation& installation, const Words& job) {
  const Settings settings = checked_settings(installation);
  if (find_command(job[0]).empty()) {
    const Words commands{"doctor", "probe", "where", "options", "help", "--version"};
    throw Refusal{text(job[0], ": command not found.", suggestion(job[0], commands)), 127};
  }
  const Launcher launcher = identify_launcher(job);
  std::string places;
  for (const std::size_t place : find_programs(launcher, job)) places += text(" ", place, " ");
  return text("launcher=", launcher.kind, " launcher_path=", quoted({launcher.path}).substr(1),
              " program_places='", places,
              "' hooks_python=", settings.python_hook ? "true" : "false", "\nplan_job",
              quoted(job));
}

int plan(const Installation& installation, const CommandLine& line) {
  const Words& rest = line.rest;
  std::string step = "plan_command \"$@\"";
  if (line.is_job || !matches(rest[0], "doctor|probe|where|options|help|-*")) {
    step = plan_job(installation, rest);
  } else if (rest[0] == "where" || rest == Words{"help", "where"}) {
    step = "plan_where" +
           quoted(rest[0] == "help" ? Words{"--help"} : Words(rest.begin() + 1, rest.end()));
  }
  for (const auto& [name, value] : line.assigned) print_line("assign", quoted({name, value}));
  print_line(step);
  return EXIT_SUCCESS;
}

int run_command(const Installation& installation, const CommandLine& line) {
  const Words words =
      line.rest[0] == "help" && line.rest.size() > 1 ? Words{line.rest[1], "--help"} : line.rest;
  const Arguments arguments = Arguments(words).subspan(1);
  if (words[0] == "doctor") return doctor(installation, arguments);
  if (words[0] == "probe") return probe(installation, arguments);
  if (words[0] == "options" && (arguments.empty() || !matches(arguments[0], "-h|--help"))) {
    if (!arguments.empty()) throw usage_error("", "'options' takes no arguments");
    return list_options(installation, line);
  }
  const bool wants_version = matches(words[0], "-V|--version");
  const auto answer = wants_version ? "sluice (Sluice) " SLUICE_VERSION "\n"
                                    : read_file(installation.libexec + "/help.txt");
  return answer && write_all(STDOUT_FILENO, *answer) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_tool(Arguments words) {
  if (!words.empty() && matches(words[0], "where|watch")) return look_at_ranks(words);
  if (words.size() < 5 || !matches(words[0], "plan|run"))
    throw Refusal{"sluice-tool is run by the commands of `sluice`."};
  const Installation installation{words[1], words[2], words[3], words[4]};
  return (words[0] == "plan" ? plan : run_command)(installation,
                                                   read_command_line(words.subspan(5)));
}

}  // namespace
}  // namespace sluice::tool

int main(int argc, char** argv) {
  try {
    return sluice::tool::run_tool(sluice::tool::Words(argv + 1, argv + argc));
  } catch (const sluice::tool::Refusal& refusal) {
    sluice::print_to(STDERR_FILENO, refusal.reason);
    return refusal.status;
  }
}
