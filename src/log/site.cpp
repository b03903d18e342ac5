#include "log/site.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "base/lifetime.hpp"
#include "base/text.hpp"
#include "log/symbols.hpp"

#if __has_include(<elfutils/libdw.h>)
#include <elfutils/libdw.h>
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define SLUICE_FROM_LIBDW(name) \
  decltype(&::name) name = reinterpret_cast<decltype(name)>(find(#name))
// NOLINTEND(bugprone-macro-parentheses)
#endif

namespace sluice {
namespace {

#ifdef SLUICE_FROM_LIBDW

// Only what is in the file itself: libdwfl would also ask debuginfod's servers, from a dying job.
class LineTables {
 public:
  std::string source_at(const std::string& file, Dwarf_Addr address) {
    const std::lock_guard guard(mutex_);
    Dwarf* const tables = library_ != nullptr ? tables_of(file) : nullptr;
    if (tables == nullptr) return "";
    // Not dwarf_addrdie, which needs an index that Clang leaves out.
    std::size_t header = 0;
    for (Dwarf_Off unit = 0, next = 0;
         dwarf_nextcu(tables, unit, &next, &header, nullptr, nullptr, nullptr) == 0; unit = next) {
      Dwarf_Die entry{};
      if (dwarf_offdie(tables, unit + header, &entry) == nullptr) continue;
      Dwarf_Line* const line =
          dwarf_haspc(&entry, address) > 0 ? dwarf_getsrc_die(&entry, address) : nullptr;
      const char* const name = line != nullptr ? dwarf_linesrc(line, nullptr, nullptr) : nullptr;
      int number = 0;
      if (name != nullptr && dwarf_lineno(line, &number) == 0 && number > 0) {
        return text(name, ":", number);
      }
    }
    return "";
  }

 private:
  void* find(const char* name) { return library_ != nullptr ? dlsym(library_, name) : nullptr; }

  Dwarf* tables_of(const std::string& file) {
    const auto [entry, is_new] = by_file_.try_emplace(file);
    if (!is_new) return entry->second;
    const int descriptor = open_regular_file(file);
    if (descriptor < 0) return nullptr;
    entry->second = dwarf_begin(descriptor, DWARF_C_READ);
    if (entry->second == nullptr) close(descriptor);
    return entry->second;
  }

  void* library_ = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
  SLUICE_FROM_LIBDW(dwarf_begin);
  SLUICE_FROM_LIBDW(dwarf_nextcu);
  SLUICE_FROM_LIBDW(dwarf_offdie);
  SLUICE_FROM_LIBDW(dwarf_haspc);
  SLUICE_FROM_LIBDW(dwarf_getsrc_die);
  SLUICE_FROM_LIBDW(dwarf_linesrc);
  SLUICE_FROM_LIBDW(dwarf_lineno);
  std::mutex mutex_;
  std::map<std::string, Dwarf*> by_file_;
};

#else

struct LineTables {
  static std::string source_at(const std::string& /*file*/, Count /*address*/) { return ""; }
};

#endif

std::string with_function(const std::string& function, const std::string& where) {
  return text(function.empty() ? "??" : function, " (", where, ")");
}

}  // namespace

std::string Site::source() const {
  if (script_line > 0) return text(file, ":", script_line);
  return file.empty() ? "" : immortal<LineTables>().source_at(file, offset);
}

std::string Site::place() const {
  if (file.empty()) return "??";
  return with_function(function, script_line > 0 ? source() : text(file, "+", hexadecimal(offset)));
}

std::string Site::spelt() const {
  const std::string line = source();
  return line.empty() ? place() : with_function(function, line);
}

}  // namespace sluice
