// Asks an MPI or the CUDA driver for `sluice probe` and `sluice doctor`, in a process that may
// crash or hang. It links to no MPI, and loads the user's.
//
//   mpi-probe cuda                 prints the driver's version and its number of GPUs
//   mpi-probe abi|version|cuda-aware LIBRARY
//   mpi-probe start LIBRARY        starts the MPI and ends it
//   mpi-probe climb LIBRARY OPERATION host|device FIRST LAST MILLISECONDS   (one rank of a job)
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "find_mpi.hpp"
#include "probe/protocol.hpp"

namespace sluice::probe {
namespace {

using Arguments = std::vector<std::string>;

void* load(const std::string& library, int scope) {
  void* handle = dlopen(library.c_str(), RTLD_LAZY | scope);
  if (handle == nullptr) {
    std::fprintf(stderr, "%s\n", dlerror());
    std::exit(EXIT_FAILURE);
  }
  return handle;
}

std::string abi() {
  const char* name = front::adopt_mpi().abi;
  return name != nullptr ? name : "unknown";
}

std::string version() {
  std::array<char, 8192> description{};  // The largest MPI_MAX_LIBRARY_VERSION_STRING.
  int length = 0;
  call("PMPI_Get_library_version", description.data(), &length);
  const std::string all = description.data();
  return all.substr(0, all.find_first_of(",\n"));
}

std::string cuda() {
  const int devices = start_cuda();
  int number = 0;
  if (call("cuDriverGetVersion", &number) != 0) return "none";
  return text(number / 1000, ".", number % 1000 / 10, " ", devices);
}

std::string cuda_awareness() {
  if (dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support") == nullptr) return "unknown";
  call("PMPI_Init", nullptr, nullptr);
  const bool aware = call("MPIX_Query_cuda_support") == 1;
  call("PMPI_Finalize");
  return aware ? "yes" : "no";
}

int climb(const Arguments& arguments) {
  void* module = load(text("$ORIGIN/", abi(), ".so"), RTLD_LOCAL);
  auto* run = reinterpret_cast<decltype(&sluice_probe_climb)>(dlsym(module, "sluice_probe_climb"));
  return run({.operation = arguments[2],
              .on_device = arguments[3] == "device",
              .first = std::stoll(arguments[4]),
              .last = std::stoll(arguments[5]),
              .patience = std::chrono::milliseconds(std::stoll(arguments[6]))});
}

int answer(const std::string& line) {
  std::puts(line.c_str());
  return EXIT_SUCCESS;
}

int run(const Arguments& arguments) {
  const auto is = [&](const char* command, std::size_t words) {
    return arguments.size() == words && arguments[0] == command;
  };
  if (is("cuda", 1)) return answer(cuda());
  if (arguments.size() >= 2) load(arguments[1], RTLD_GLOBAL);
  if (is("abi", 2)) return answer(abi());
  if (is("version", 2)) return answer(version());
  if (is("cuda-aware", 2)) return answer(cuda_awareness());
  if (is("start", 2)) return call("PMPI_Init", nullptr, nullptr) != 0 || call("PMPI_Finalize") != 0;
  if (is("climb", 7)) return climb(arguments);
  std::fputs("mpi-probe is run by `sluice probe` and `sluice doctor`.\n", stderr);
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace sluice::probe

int main(int argc, char** argv) { return sluice::probe::run({argv + 1, argv + argc}); }
