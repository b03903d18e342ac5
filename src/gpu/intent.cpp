#include "gpu/intent.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/driver.hpp"

namespace sluice::gpu {
namespace {

// The program comes first, and has no name.
std::vector<dl_phdr_info> loaded_objects() {
  std::vector<dl_phdr_info> objects;
  const auto add = [](dl_phdr_info* object, std::size_t /*size*/, void* list) {
    static_cast<decltype(objects)*>(list)->push_back(*object);
    return 0;
  };
  dl_iterate_phdr(add, &objects);
  return objects;
}

bool is_runtime(const dl_phdr_info& library) {
  return std::strstr(library.dlpi_name, "libcudart") != nullptr;
}

// A static runtime does, to open it. So do MPIs and their transports, hence only for the program.
bool names_driver(const dl_phdr_info& program) {
  constexpr std::string_view kName = "libcuda.so";
  return std::any_of(
      program.dlpi_phdr, program.dlpi_phdr + program.dlpi_phnum, [&](const auto& segment) {
        return segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R &&
               memmem(pointer_to(static_cast<Count>(program.dlpi_addr + segment.p_vaddr)),
                      segment.p_filesz, kName.data(), kName.size()) != nullptr;
      });
}

// nvcc puts them in a section of their own, and the names of sections are not mapped.
bool has_kernels(const dl_phdr_info& library) {
  std::ifstream file(library.dlpi_name, std::ios::binary);
  const auto read = [&](void* data, std::size_t size, std::size_t offset) {
    file.seekg(static_cast<std::streamoff>(offset));
    return file.read(static_cast<char*>(data), static_cast<std::streamsize>(size)).good();
  };
  ElfW(Ehdr) header{};
  ElfW(Shdr) table{};
  if (!read(&header, sizeof header, 0) || header.e_shnum == 0 ||
      !read(&table, sizeof table, header.e_shoff + header.e_shstrndx * sizeof table)) {
    return false;
  }
  constexpr std::size_t kMostNames = 64 * kKiB;
  std::string names(std::min<std::size_t>(table.sh_size, kMostNames), '\0');
  return read(names.data(), names.size(), table.sh_offset) &&
         names.find(".nv_fatbin") != std::string::npos;
}

}  // namespace

// The first device may be made only when the driver starts, and the second is WSL's. Sites and
// containers also put the driver on the search path.
bool host_has_driver() {
  for (const char* sign : {"/dev/nvidiactl", "/dev/dxg", "/proc/driver/nvidia"}) {
    if (access(sign, F_OK) == 0) return true;
  }
  const char* const search_path = std::getenv("LD_LIBRARY_PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((folder + "/libcuda.so.1").c_str(), F_OK) == 0) return true;
  }
  return false;
}

bool host_has_other_gpus() {
  return access("/dev/kfd", F_OK) == 0 || access("/dev/dri", F_OK) == 0;
}

bool program_intends_cuda() {
  const std::vector<dl_phdr_info> objects = loaded_objects();
  if (is_served(kCuda) || std::any_of(objects.begin(), objects.end(), is_runtime)) return true;
  // The rest are hints, and take longer to find. The variable comes from sitecustomize.py.
  return host_has_driver() &&
         (std::getenv("_SLUICE_PYTHON_HAS_CUDA") != nullptr || names_driver(objects.front()) ||
          std::any_of(objects.begin() + 1, objects.end(), has_kernels));
}

}  // namespace sluice::gpu
