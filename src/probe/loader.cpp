// Asks an MPI or a GPU runtime for `sluice probe` and `sluice doctor`, in a process that may
// crash or hang. It links to no MPI, and loads the user's.
//
//   mpi-probe gpus API             prints the runtime's version, a colon and its number of GPUs
//   mpi-probe abi|version LIBRARY
//   mpi-probe gpu-aware LIBRARY API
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
#include "probe/gpu.hpp"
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

gpu::Api api_numbered(const std::string& number) { return gpu::kApis.at(std::stoul(number)); }

std::string gpus(gpu::Api api) {
  const std::unique_ptr<Gpu> found = Gpu::start(api);
  return found ? text(found->version, ":", found->count) : "none";
}

std::string awareness(gpu::Api api) {
  for (const char* query : gpu::kSupportQueries[api]) {
    if (dlsym(RTLD_DEFAULT, query) == nullptr) continue;
    call("PMPI_Init", nullptr, nullptr);
    const bool aware = call(query) == 1;
    call("PMPI_Finalize");
    return aware ? "yes" : "no";
  }
  return "unknown";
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
  if (is("gpus", 2)) return answer(gpus(api_numbered(arguments[1])));
  if (arguments.size() >= 2) load(arguments[1], RTLD_GLOBAL);
  if (is("abi", 2)) return answer(abi());
  if (is("version", 2)) return answer(version());
  if (is("gpu-aware", 3)) return answer(awareness(api_numbered(arguments[2])));
  if (is("start", 2)) return call("PMPI_Init", nullptr, nullptr) != 0 || call("PMPI_Finalize") != 0;
  if (is("climb", 7)) return climb(arguments);
  std::fputs("mpi-probe is run by `sluice probe` and `sluice doctor`.\n", stderr);
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace sluice::probe

int main(int argc, char** argv) { return sluice::probe::run({argv + 1, argv + argc}); }
