#include "tool/libraries.hpp"

#include <array>
#include <fstream>
#include <set>

namespace sluice::tool {
namespace {

constexpr std::array<Interpreter, 3> kInterpreters{{
    {"python|python[0-9-]*|pypy*", "*.py", "python3", "Python", "mpi4py"},
    {"R|Rscript", "*.[Rr]", "Rscript", "R", "Rmpi or pbdMPI"},
    {"julia|julia-[0-9]*", "*.jl", "julia", "Julia", "MPI.jl"},
}};

// Has the interpreter load its binding, which may choose an MPI only then, and print its memory
// map.
Words command_for_map(std::string_view language, const std::string& file) {
  if (language == "Julia")
    return {file, "-e", R"(using MPI; foreach(println, eachline("/proc/self/maps")))"};
  if (language == "Python") {
    return {file, "-c",
            "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; "
            "print(open('/proc/self/maps').read())"};
  }
  // Loading the package itself would start the MPI.
  return {file.substr(0, file.rfind('R') + 1),
          "--slave",
          "-e",
          "name <- basename(find.package(c('Rmpi', 'pbdMPI'), quiet = TRUE))[1]",
          "-e",
          "dyn.load(system.file('libs', paste0(name, '.so'), package = name))",
          "-e",
          "writeLines(readLines('/proc/self/maps'))"};
}

// Cray's are named for a compiler, as in libmpi_amd and libmpich_gnu_82.
Words mpis_among(const Words& paths) {
  constexpr const char* kName =
      "*/"
      "libmpi?(ch)?(_@(abi|amd|aocc|cray|crayclang|gnu|ibm|intel|nvidia|pgi)?(_+([0-9]))?(_m[pt]))"
      "?(-+([0-9a-f])).so*([.0-9])";
  std::set<std::string> found;
  for (const std::string& path : paths) {
    if (matches(path, kName) && is_file(path)) found.insert(real_path(path));
  }
  return {found.begin(), found.end()};
}

// The command of a #! line, or empty if the file has none.
std::string interpreter_of_script(const std::string& file) {
  std::array<char, 256> start{};
  std::ifstream(file).get(start.data(), start.size());
  if (!std::string_view(start.data()).starts_with("#!")) return "";
  for (const std::string& word : split(trimmed(&start[2]), ' ')) {
    if (!matches(word, "*/env|-S")) return word;
  }
  return "";
}

}  // namespace

const Interpreter* interpreter_named(const std::string& file) {
  const std::string name(name_of(file));
  for (const Interpreter& each : kInterpreters) {
    if (matches(name, each.names) && !matches(name, each.scripts)) return &each;
  }
  return nullptr;
}

std::string executable_of(const std::string& program) {
  std::string file = find_command(program);
  if (file.empty()) file = matches(program, "*/*") ? program : "./" + program;
  // An interpreter may be a script too, as pyenv's and R's are.
  if (!is_file(file) || interpreter_named(file) != nullptr) return file;
  std::string command = interpreter_of_script(file);
  for (const Interpreter& each : kInterpreters) {
    if (command.empty() && matches(file, each.scripts)) command = each.command;
  }
  if (command.empty()) return file;
  return find_command(command).empty() ? command : find_command(command);
}

Libraries libraries_of(const std::string& executable) {
  Libraries found;
  const Interpreter* const interpreter = interpreter_named(executable);
  Output listing = run({"env", "LC_ALL=C", "ldd", "--", executable}, Stderr::kept);
  found.is_static =
      interpreter == nullptr && listing.has("*not a dynamic executable*|*statically linked*");
  for (const std::string& line : listing.lines) {
    if (line.ends_with(" => not found")) found.missing.push_back(split(trimmed(line), ' ')[0]);
  }
  if (interpreter != nullptr) listing = run(command_for_map(interpreter->language, executable));
  for (const std::string& line : listing.lines) {
    const std::size_t start = line.find('/');
    if (start != std::string::npos)
      found.all.push_back(line.substr(start, line.rfind(" (0x") - start));
  }
  found.mpis = mpis_among(found.all);
  return found;
}

bool suits(const Installation& installation, const Launcher& launcher, const std::string& mpi) {
  if (!matches(launcher.kind, "openmpi|hydra")) return true;
  return run({installation.mpi_probe(), "version", mpi}).has("Open MPI*") ==
         (launcher.kind == "openmpi");
}

std::string mpi_of(const Installation& installation, const Launcher& launcher) {
  if (!matches(launcher.kind, "openmpi|hydra|rsh|other")) return "";
  const std::string lib = folder_of(folder_of(launcher.path)) + "/lib";
  Words folders = files_matching(lib, "*-linux-gnu*");
  folders.insert(folders.begin(), {lib + "/release", lib, lib + "64"});
  for (const std::string& folder : folders) {
    for (const std::string& mpi : mpis_among(files_matching(folder, "libmpi?(ch).so*"))) {
      if (suits(installation, launcher, mpi)) return mpi;
    }
  }
  return "";
}

}  // namespace sluice::tool
