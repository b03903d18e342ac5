// `sluice probe`: finds the sizes at which the user's MPI fails, and the settings that avoid them.
//
// Each operation climbs through the sizes in a job of its own, so a crash costs only that job.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "settings/file.hpp"
#include "tool/command.hpp"
#include "tool/libraries.hpp"

namespace sluice::tool {
namespace {

constexpr const char* kOperations = "send,bcast,allreduce,alltoall,put,get,accumulate";

constexpr const char* kProbeHelp = R"(Usage: sluice probe [OPTION]... LAUNCHER [ARGUMENT]...
Find the sizes at which this MPI crashes, hangs or corrupts data without Sluice,
and print the settings that avoid them. Give the launcher two ranks or more, on
different hosts to try the network, and no program.

  --program=PROGRAM   try the MPI that PROGRAM loads (default: the launcher's)
  --max-size=SIZE     the largest message (default: 4GiB, or what memory allows)
  --timeout=DURATION  how long overdue a call is when it hangs (default: 20s)
  --operations=LIST   some of send,bcast,allreduce,alltoall,put,get,accumulate
  --save[=FILE]       write the settings to your sluice.conf, or to FILE
  --help              print this help

Example: sluice probe mpirun -n 2 --host a,b)";

// Of a power of two.
std::string in_units(Count size) {
  for (const char* unit : {"B", "KiB", "MiB"}) {
    if (size < kKiB) return text(size, unit);
    size /= kKiB;
  }
  return text(size, "GiB");
}

struct Trial {
  std::string memory;
  std::string operation;
  Count last_size;

  [[nodiscard]] std::string label() const {
    return text(memory, std::string(7 - memory.size(), ' '), operation,
                std::string(11 - operation.size(), ' '));
  }
};

struct Outcome {
  std::string ending;  // The ranks' own word for it; see probe/climb.cpp.
  std::string gpu_vendor;
  Count passed = 0;  // The largest size that worked.

  [[nodiscard]] bool is_failure() const { return !matches(ending, "done|out-of-memory"); }

  [[nodiscard]] std::string spelt() const {
    std::string reach = "passes up to " + in_units(passed);
    if (ending == "done") return reach;
    if (!is_failure())
      return passed > 0 ? reach + ", as far as free memory allows"
                        : "not tried: too little free memory";
    const std::string verb = ending == "errs"       ? "returns an error"
                             : ending == "corrupts" ? "corrupts data"
                                                    : ending;
    if (passed == 0) return text(verb, " at ", in_units(kSmallestSize), " already");
    return text(verb, " at ", in_units(passed * 2), ", ", reach);
  }
};

struct Prober {
  const Installation& sluice;
  Arguments launch{};
  std::string mpi{};
  Words operations = split(kOperations, ',');
  Count largest = Count{4} << 30;
  Duration patience = std::chrono::seconds(20);

  std::vector<Trial> failures{};   // Those that Sluice may cure.
  std::set<std::string> broken{};  // Operations that fail on the smallest message in host memory.
  Words settings{};

  // The prefix goes before the program of each rank.
  [[nodiscard]] Outcome climb(const Trial& trial, const Words& prefix) const {
    Words command{"env", "LD_PRELOAD=" + sluice.preload};
    command.insert(command.end(), launch.begin(), launch.end());
    command.insert(command.end(), prefix.begin(), prefix.end());
    command.insert(command.end(),
                   {sluice.mpi_probe(), "climb", mpi, trial.operation, trial.memory,
                    text(kSmallestSize), text(trial.last_size), text(patience.count())});
    const auto show = [](const std::string& status) {
      if (isatty(STDERR_FILENO) != 0) write_all(STDERR_FILENO, text("\r", status, "\033[K"));
    };
    Outcome outcome;
    const Output said = run(command, Stderr::kept, [&](const std::string& line) {
      const std::string last_word = line.substr(line.rfind(' ') + 1);
      if (matches(line, "*probe: passed *")) {
        outcome.passed = parse_size(last_word).value_or(outcome.passed);
        show(trial.label() + in_units(outcome.passed));
      } else if (matches(line, "*probe: vendor *")) {
        outcome.gpu_vendor = last_word;
      } else if (matches(line, "*probe: @(done|no-gpu|out-of-memory|failed *)") &&
                 outcome.ending.empty()) {
        outcome.ending = last_word;
      }
    });
    show("");
    if (said.has("*probe: alone"))
      throw Refusal{"each job has one rank. Ask for two (-n 2), with the launcher of " + mpi};
    if (!said.has("*probe: @(started|no-gpu)")) {
      write_all(STDERR_FILENO, joined(said.lines, "\n") + "\n");
      throw Refusal{"the probe did not start; the launcher's output is above."};
    }
    if (outcome.ending.empty()) outcome.ending = "crashes";
    return outcome;
  }

  // Climbs with every operation. Returns the largest size that all the curable ones passed.
  Count survey(const std::string& memory) {
    Count limit = kHuge;
    for (const std::string& operation : operations) {
      const Trial trial{memory, operation, largest};
      // A site may preload Sluice for every job, and it would hide the failures.
      const Outcome outcome = climb(trial, {"env", "SLUICE_DISABLE=on"});
      if (outcome.ending == "no-gpu") {
        print_line("device: not tried, since some rank has no GPU of NVIDIA, AMD or Intel");
        break;
      }
      if (!outcome.gpu_vendor.empty() && &operation == &operations.front()) {
        print_line("On the first ", outcome.gpu_vendor, " GPU:");
      }
      print_line(trial.label(), outcome.spelt());
      if (!outcome.is_failure()) continue;
      if (outcome.passed > 0) {
        failures.push_back({memory, operation, outcome.passed * 2});
        limit = std::min(limit, outcome.passed);
      } else if (memory == "host") {
        broken.insert(operation);
      } else if (!broken.contains(operation)) {
        failures.push_back({memory, operation, kSmallestSize});
      }
    }
    return limit;
  }

  // Runs each failure again under Sluice.
  [[nodiscard]] bool settings_cure_all() const {
    print_line("\nUnder Sluice", settings.empty() ? "" : " with ", joined(settings), ":");
    Words prefix = settings;
    prefix.insert(prefix.begin(), {"env", "SLUICE_CONFIG=off", "SLUICE_DISABLE=off"});
    prefix.push_back(sluice.script);
    bool are_cured = true;
    for (const Trial& trial : failures) {
      const Outcome outcome = climb(trial, prefix);
      print_line(trial.label(), outcome.spelt());
      are_cured = are_cured && !outcome.is_failure();
    }
    return are_cured;
  }

  bool find_settings() {
    const Count usual = read_configuration(nullptr).settings.limit;
    const Count host = std::min(survey("host"), usual);
    if (host < usual) settings.push_back("SLUICE_LIMIT=" + in_units(host));
    if (const Count device = survey("device"); device < host)
      settings.push_back("SLUICE_GPU_LIMIT=" + in_units(device));
    if (failures.empty() || settings_cure_all()) return true;
    // An MPI that fails on device memory may still claim to support it.
    settings.emplace_back("SLUICE_GPU=stage");
    return failures.back().memory == "device" && settings_cure_all();
  }

  void take_option(const std::string& option, const std::string& value) {
    const auto refuse = [&](const char* expected) {
      return usage_error("probe", text(option, "=", value, " is not ", expected));
    };
    if (option == "--max-size") {
      // The count of 8-byte words must fit an int.
      largest = parse_size(value).value_or(0);
      if (largest < kSmallestSize || largest > Count{8} << 30)
        throw refuse("a size from 256 to 8GiB");
    } else if (option == "--timeout") {
      patience = parse_duration(value).value_or(Duration::zero());
      if (patience == Duration::zero()) throw refuse("a time such as 20s");
    } else if (option == "--operations") {
      const Words known = split(kOperations, ',');
      operations = split(value, ',');
      if (operations.empty()) throw refuse("a list such as send,put");
      for (std::string& each : operations) {
        each = normalised(each);
        if (std::ranges::count(known, each) > 0) continue;
        throw usage_error("probe", text("'", each, "' is not one of ", kOperations, ".",
                                        suggestion(each, known)));
      }
    } else {
      const Words mpis = libraries_of(executable_of(value)).mpis;
      if (mpis.empty())
        throw Refusal{text(value, " loads no MPI library. Run: sluice doctor ", value)};
      mpi = mpis[0];
    }
  }

  void choose_mpi() {
    for (const std::string& command : Words{launch[0], "mpirun", "mpiexec"}) {
      if (mpi.empty() && !find_command(command).empty())
        mpi = mpi_of(sluice, identify_launcher({&command, 1}));
    }
    if (!mpi.empty()) return;
    throw Refusal{text("cannot tell which MPI goes with ", launch[0],
                       ". Name one of its programs: sluice probe --program ./app")};
  }
};

void save_settings(const std::string& path, const Words& settings) {
  if (path.empty()) throw Refusal{"there is no settings file to write. Name one: --save=FILE"};
  const auto cannot = [&path](const char* verb) {
    return Refusal{text("cannot ", verb, " ", path, ": ", std::strerror(errno), ".")};
  };
  const auto content = read_file(path, kMiB);
  if (!content && errno != ENOENT) throw cannot("read");
  if (content && content->find('\0') != std::string::npos) {
    throw Refusal{text("cannot add to ", path, ", which is UTF-16 or is not text.")};
  }
  std::vector<Assignment> assignments;
  for (const std::string& each : settings)
    assignments.push_back({split(each, '=')[0], split(each, '=')[1]});
  if (path.find('/') != std::string::npos) mkdir(folder_of(path).c_str(), 0777);
  // Users keep such files elsewhere, behind a link.
  if (!replace_file(real_path(path), with_assignments(content.value_or(""), assignments)))
    throw cannot("write");
  print_line("Saved in ", path);
}

}  // namespace

int probe(const Installation& installation, Arguments words) {
  OptionReader reader("probe", words,
                      {"--program", "--max-size", "--timeout", "--operations", "--save", "--help"});
  Prober prober{installation};
  std::optional<std::string> save_to;
  for (std::string option; !(option = reader.next()).empty();) {
    if (option == "--help") {
      print_line(kProbeHelp);
      return EXIT_SUCCESS;
    }
    if (option == "--save") {
      save_to = reader.has_equals_sign() ? reader.value() : "";
    } else {
      prober.take_option(option, reader.value());
    }
  }
  prober.launch = reader.rest();
  if (prober.launch.empty())
    throw usage_error("probe", "no launcher to run, as in: sluice probe mpirun -n 2");
  prober.choose_mpi();

  print_line("Without Sluice, on ", prober.mpi, ":");
  if (!prober.find_settings()) throw Refusal{"no setting cures all of these failures."};
  print_line("");
  if (!prober.broken.empty()) {
    print_line("What fails at ", in_units(kSmallestSize),
               " is no matter of size: check the MPI's set-up.");
  }
  if (prober.settings.empty()) {
    print_line(prober.failures.empty() ? "No size that was tried needs a setting."
                                       : "Use Sluice with its default settings.");
  } else {
    print_line("Use: export ", joined(prober.settings));
    if (save_to)
      save_settings(save_to->empty() ? user_file_in(environ) : *save_to, prober.settings);
  }
  return prober.broken.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace sluice::tool
