// `sluice doctor`: checks what a job needs, and gives the cure for each problem.
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "build_facts.hpp"
#include "gpu/api.hpp"
#include "tool/command.hpp"
#include "tool/libraries.hpp"

namespace sluice::tool {
namespace {

constexpr const char* kDoctorHelp = R"(Usage: sluice doctor [--launcher=COMMAND] [PROGRAM]
  or:  sluice doctor LAUNCHER [ARGUMENT]...
Check that Sluice can serve PROGRAM, the job of a whole launch line, or else the
launcher's own MPI, on this host. The job is not started.
PROGRAM is an MPI program; Python, R or Julia; or a script for one of those.

  --launcher=COMMAND  the launcher to check (default: the first on PATH)
  --help              print this help

The exit status is 1 if there is a problem.)";

#if __has_include(<elfutils/libdw.h>)
constexpr bool kHasLibdw = true;
#else
constexpr bool kHasLibdw = false;
#endif

void fine(const auto&... parts) { print_line("ok       ", parts...); }
void note(const auto&... parts) { print_line("note     ", parts...); }

class Doctor {
 public:
  explicit Doctor(const Installation& installation) : sluice_(installation) {}

  void check_installation() {
    if (access(sluice_.library.c_str(), R_OK) == 0) {
      fine("Sluice: ", sluice_.library);
    } else {
      problem(text("Sluice: ", sluice_.library, " is missing."),
              "install Sluice again, or move its folders together.");
    }
    const Configuration read = read_configuration(environ, sluice_.site_file());
    for (const std::string& line : split(read.warnings, '\n')) note("Settings: ", line);
    for (const std::string& line : split(read.errors, '\n')) {
      problem("Settings: " + line, "correct it; sluice options shows where each value comes from.");
    }
    if (!kHasLibdw) {
      note(
          "Source lines: this build cannot give them. Build Sluice again with the header of "
          "elfutils' libdw.");
    } else if (dlopen("libdw.so.1", RTLD_LAZY) == nullptr) {
      note("Source lines: this host lacks libdw.so.1, which elfutils has.");
    } else {
      fine("Source lines: for code that was compiled with -g");
    }
  }

  // Either may be empty.
  void check_job(const std::string& launcher, const std::string& program) {
    mpi_.clear();
    if (!program.empty()) check_program(executable_of(program));
    check_launcher(launcher, !program.empty());
    if (!mpi_.empty()) check_back_end();
    if (!mpi_.empty() && !program.empty()) check_gpu_transport();
  }

  void check_gpus(gpu::Api api) {
    const char* const name = gpu::kApiNames[api];
    const Words found = split(run({sluice_.mpi_probe(), "gpus", text(+api)}).last_line(), ':');
    if (found.size() != 2) {
      if (api == gpu::kCuda) fine("CUDA: no driver on this host");
      return;
    }
    if (found[1] == "0") return note(name, ": ", found[0], ", but it offers no GPU on this host");
    fine(name, ": ", found[0], ", GPUs: ", found[1]);
    if (api == gpu::kCuda && !SLUICE_SERVES_CUDA) {
      problem("CUDA: Sluice was built without it, and takes GPU memory for host memory.",
              "build Sluice again with: meson setup build -Dcuda=enabled "
              "-Dgpu_headers=/folder/of/cuda.h");
    }
    if (mpi_.empty()) return;
    const std::string answer =
        run({"timeout", "30", sluice_.mpi_probe(), "gpu-aware", mpi_, text(+api)}).last_line();
    if (answer == "yes") return fine(name, "-aware MPI: yes");
    note(name, "-aware MPI: ",
         answer == "no" ? "no; it cannot take device pointers by itself"
                        : "it does not say; sluice probe tries device memory",
         api == gpu::kCuda ? "" : ". Sluice stages them if you set SLUICE_GPU=stage");
  }

  void check_shared_memory() {
    struct statvfs space {};
    const auto free = statvfs("/dev/shm", &space) == 0 ? space.f_bavail * space.f_frsize / kMiB : 0;
    if (free >= 256 && access("/dev/shm", W_OK) == 0) return fine("/dev/shm: ", free, " MiB free");
    problem(text("/dev/shm: ", free, " MiB free; ranks that run out of it die of a bus error."),
            "remove old files there, or give it 1 GiB or more (in Docker, --shm-size=1g).");
  }

  void check_locked_memory() {
    rlimit limit{};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY) return fine("Locked memory: unlimited");
    const std::string locked = text("Locked memory: ", limit.rlim_cur / kKiB, " KiB");
    if (names_in("/sys/class/infiniband").empty() && names_in("/sys/class/cxi").empty()) {
      return fine(locked, ", and no RDMA adapter needs more");
    }
    problem(
        locked + ", but the RDMA adapter must pin every large message.",
        "ulimit -l unlimited, or ask for memlock to be unlimited in /etc/security/limits.conf.");
  }

  [[nodiscard]] bool found_problem() const { return found_problem_; }

 private:
  void problem(const std::string& what, const std::string& fix) {
    print_line("PROBLEM  ", what, "\n         Fix: ", fix);
    found_problem_ = true;
  }

  [[nodiscard]] Output ask_mpi(const char* question, Stderr errors = Stderr::dropped) const {
    return run({"timeout", "30", sluice_.mpi_probe(), question, mpi_}, errors);
  }

  void check_program(const std::string& file) {
    const auto fault = [&](const std::string& what, const std::string& fix) {
      problem(text("Program: ", file, " ", what), fix);
    };
    if (!is_file(file)) return fault("does not exist.", "give the path of the program.");
    libraries_ = libraries_of(file);
    if (libraries_.is_static) {
      return fault("is static, so nothing can be preloaded on it.",
                   "link it again without -static (on a Cray, with CRAYPE_LINK_TYPE=dynamic).");
    }
    if (struct stat facts{};
        stat(file.c_str(), &facts) == 0 && (facts.st_mode & (S_ISUID | S_ISGID)) != 0) {
      fault("is setuid or setgid, so the loader ignores LD_PRELOAD.",
            "chmod ug-s" + quoted({file}));
    }
    if (libraries_.mpis.size() == 1) mpi_ = libraries_.mpis[0];
    if (!libraries_.missing.empty()) {
      fault("needs libraries that are not found: " + joined(libraries_.missing),
            "load the module of its MPI, or add their folder to LD_LIBRARY_PATH.");
    } else if (libraries_.mpis.size() > 1) {
      fault("loads several MPIs: " + joined(libraries_.mpis),
            "build it and all its libraries with the same mpicc.");
    } else if (!mpi_.empty()) {
      fine("Program: ", file, " loads ", mpi_);
    } else if (const Interpreter* const interpreter = interpreter_named(file)) {
      fault(text("cannot import ", interpreter->binding, "."),
            text("install ", interpreter->binding, " for this ", interpreter->language,
                 ", or activate the environment that has it."));
    } else if (file_contains(file, "PMPI_Init")) {
      fault("has its MPI linked into it, out of Sluice's reach.",
            "link it again with the MPI's shared library.");
    } else {
      fault("loads no MPI library at start.",
            "name the MPI program itself. If it opens its MPI later, name the library that does.");
    }
  }

  [[nodiscard]] std::string own_launcher() const {
    for (const std::size_t prefix : {mpi_.rfind("/lib", mpi_.rfind('/') - 1), mpi_.find("/lib")}) {
      for (const std::string& each :
           files_matching(mpi_.substr(0, prefix) + "/bin", "mpiexec?(.*)")) {
        if (mpi_of(sluice_, identify_launcher({&each, 1})) == mpi_) return each;
      }
    }
    return "the mpiexec of that MPI";
  }

  void check_launcher(const std::string& named, bool has_program) {
    std::string command;
    for (const char* usual : {"mpirun", "mpiexec", "srun", "jsrun", "aprun", "flux"}) {
      if (command.empty()) command = find_command(named.empty() ? usual : named);
    }
    if (command.empty()) {
      return problem(
          text("Launcher: ", named.empty() ? "mpirun, mpiexec or srun" : named, " is not on PATH."),
          "load the module of your MPI.");
    }
    const Launcher launcher = identify_launcher({&command, 1});
    const std::string its_mpi = mpi_of(sluice_, launcher);
    if (!has_program) mpi_ = its_mpi;
    if (mpi_.empty())
      return note("Launcher: ", command, "; there is no program's MPI to compare it with.");
    if (its_mpi == mpi_) return fine("Launcher: ", command, " belongs to ", mpi_);
    if (suits(sluice_, launcher, mpi_) && (launcher.kind != "openmpi" || its_mpi.empty())) {
      return note("Launcher: ", command,
                  " was not installed with this MPI, but may work. If not: ", own_launcher());
    }
    problem(text("Launcher: ", command,
                 " belongs to another MPI, so each rank may run as a job of its own."),
            "start the job with " + own_launcher());
  }

  void check_back_end() {
    const Output answer = ask_mpi("abi", Stderr::kept);
    const std::string abi = answer.last_line();
    if (!answer.succeeded)
      return problem(text("MPI: ", mpi_, " does not load: ", abi), "load the module of this MPI.");
    if (abi == "unknown") {
      return problem(
          text("Back end: none can serve ", mpi_, ", so every call would be forwarded unsplit."),
          "use an MPI with the MPICH, Open MPI or standard ABI.");
    }
    std::string name = ask_mpi("version").last_line();
    std::ranges::replace(name, '\t', ' ');
    const std::string back_end = text("Back end: ", abi, ", for ", joined(split(name, ' ')));
    if (!is_file(text(folder_of(sluice_.library), "/sluice/", abi, ".so"))) {
      return problem(back_end + ", is not installed.",
                     "build Sluice again with: meson setup build -Dmpicc=/path/to/this/mpicc");
    }
    fine(back_end);
    check_network();
  }

  // Starts the MPI alone under Sluice, whose log then tells which network it chose.
  void check_network() {
    const Output said =
        run({"timeout", "30", "env", "LD_PRELOAD=" + sluice_.library, "SLUICE_LOG=on",
             "SLUICE_LOG_FILE=off", "SLUICE_REPORT=off", sluice_.mpi_probe(), "start", mpi_},
            Stderr::kept);
    if (!said.succeeded) {
      return note(
          "Network: the MPI does not start here without its launcher; sluice --log names it in a "
          "job");
    }
    for (const std::string& line : said.lines) {
      const std::size_t start = line.find("the limit is ");
      if (start == std::string::npos) continue;
      if (!said.has("*carries at most*")) return fine("Network: ", line.substr(start));
      return problem(text("Network: ", line.substr(start), "."),
                     "unset SLUICE_LIMIT, or lower it.");
    }
    fine("Network: none that states a ceiling, so the limit is SLUICE_LIMIT or its default");
  }

  // Cray MPICH moves GPU memory with a library of its own, which only some programs are linked to.
  void check_gpu_transport() {
    if (variable("MPICH_GPU_SUPPORT_ENABLED") != "1" || !ask_mpi("version").has("*CRAY MPICH*"))
      return;
    if (matches(joined(libraries_.all) + sluice_.preload, "*libmpi_gtl_*")) {
      return fine("GPU transport: Cray's GTL library is loaded");
    }
    const std::string target = variable("CRAY_ACCEL_TARGET");
    const std::string root = variable("CRAY_MPICH_ROOTDIR");
    const char* const gtl = target.starts_with("amd") ? "libmpi_gtl_hsa.so"
                            : target.starts_with("nvidia")
                                ? "libmpi_gtl_cuda.so"
                                : "libmpi_gtl_cuda.so (NVIDIA) or libmpi_gtl_hsa.so (AMD)";
    problem(
        "GPU transport: MPICH_GPU_SUPPORT_ENABLED=1 without the GTL library aborts MPI_Init.",
        text("link with a craype-accel module loaded, or preload ", gtl, " from ",
             root.empty() ? "$CRAY_MPICH_ROOTDIR" : root, "/gtl/lib, or set the variable to 0."));
  }

  const Installation& sluice_;
  std::string mpi_;  // Empty if it is not known.
  Libraries libraries_;
  bool found_problem_ = false;
};

// Looks past env, numactl, sluice or a binding script to the program that they start.
std::string mpi_program_in(Arguments command) {
  for (const std::string& word : command) {
    if (word == ":") break;
    const std::string file = executable_of(word);
    if (access(file.c_str(), X_OK) != 0 || !is_file(file)) continue;
    if (interpreter_named(file) != nullptr || !libraries_of(file).mpis.empty()) return word;
  }
  return command[0];
}

}  // namespace

int doctor(const Installation& installation, Arguments words) {
  OptionReader reader("doctor", words, {"--launcher", "--help"});
  std::string launcher;
  for (std::string option; !(option = reader.next()).empty(); launcher = reader.value()) {
    if (option != "--help") continue;
    print_line(kDoctorHelp);
    return EXIT_SUCCESS;
  }
  Words programs;
  if (const Arguments line = reader.rest(); !line.empty()) {
    const Launcher in_line = identify_launcher(line);
    if (!in_line.kind.empty()) launcher = line[0];
    for (const std::size_t at : find_programs(in_line, line))
      programs.push_back(mpi_program_in(line.subspan(at)));
  }
  if (programs.empty()) programs.emplace_back();

  Doctor checks(installation);
  checks.check_installation();
  for (const std::string& program : programs) checks.check_job(launcher, program);
  for (const gpu::Api api : gpu::kApis) checks.check_gpus(api);
  checks.check_shared_memory();
  checks.check_locked_memory();
  return checks.found_problem() ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace sluice::tool
