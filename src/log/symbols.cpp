#include "log/symbols.hpp"

#include <cxxabi.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <vector>

namespace sluice {
namespace {

// As many as the file has there, within reason.
template <class Entry>
std::vector<Entry> entries_at(int file, Elf64_Off offset, Elf64_Xword bytes) {
  std::vector<Entry> entries(std::min<Elf64_Xword>(bytes, 256 * kMiB) / sizeof(Entry));
  const ssize_t length =
      pread(file, entries.data(), entries.size() * sizeof(Entry), static_cast<off_t>(offset));
  entries.resize(std::max<ssize_t>(length, 0) / sizeof(Entry));
  return entries;
}

std::string symbol_at(int file, Elf64_Addr address) {
  constexpr Elf64_Xword kLongestName = 1024;
  const auto header = entries_at<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (header.empty()) return "";
  const auto sections =
      entries_at<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& table : sections) {
    const bool has_symbols = table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM;
    if (!has_symbols || table.sh_link >= sections.size()) continue;
    for (const Elf64_Sym& symbol : entries_at<Elf64_Sym>(file, table.sh_offset, table.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
          address - symbol.st_value >= symbol.st_size) {
        continue;
      }
      const auto name =
          entries_at<char>(file, sections[table.sh_link].sh_offset + symbol.st_name, kLongestName);
      return {name.begin(), std::ranges::find(name, '\0')};
    }
  }
  return "";
}

}  // namespace

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

// Most ranks of a job stand at the same few places.
std::string function_at(const std::string& file, Count offset) {
  thread_local std::map<std::pair<std::string, Count>, std::string> known;
  const auto [entry, is_new] = known.try_emplace({file, offset});
  if (const int descriptor = is_new ? open_regular_file(file) : -1; descriptor >= 0) {
    entry->second = demangled(symbol_at(descriptor, offset));
    close(descriptor);
  }
  return entry->second;
}

int open_regular_file(const std::string& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return -1;
  return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

}  // namespace sluice
