// The program and its libraries as they lie in memory. Reading their tables, unlike asking dlopen
// and dlsym, runs no constructor and leaves no error for the program to find.
#pragma once

#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <span>

#pragma GCC visibility push(hidden)

namespace sluice::front {

class Object {
 public:
  Object(const dl_phdr_info& info, std::size_t place)
      : path(info.dlpi_name),
        place(place),
        base_(info.dlpi_addr),
        segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  [[nodiscard]] bool is_program() const { return place == 0; }
  [[nodiscard]] const char* name() const { return is_program() ? "the program" : path; }
  [[nodiscard]] const void* start() const;
  [[nodiscard]] bool holds(const void* address, Elf64_Word with_flags = 0) const;
  [[nodiscard]] bool needs(const Object& library) const;

  // The object's own definition, or null.
  [[nodiscard]] void* definition(const char* name) const;

  template <class Predicate>
  [[nodiscard]] bool any_export(Predicate has_name) const {
    const Symbols table = symbols();
    for (const Elf64_Sym& symbol : std::span(table.entries, symbol_count())) {
      if (symbol.st_shndx != SHN_UNDEF && has_name(table.names + symbol.st_name)) return true;
    }
    return false;
  }

  template <class Predicate>
  [[nodiscard]] bool any_weak_import(Predicate has_name) const {
    const Symbols table = symbols();
    return std::ranges::any_of(
        std::span(table.entries, import_count()), [&](const Elf64_Sym& symbol) {
          return is_weak_import(symbol) && has_name(table.names + symbol.st_name);
        });
  }

  // A word that the loader fills with the address of a symbol.
  struct Import {
    const char* name;
    void** word;
    bool may_be_lazy;
    bool is_weak;
  };

  template <class Predicate>
  [[nodiscard]] bool any_import(Predicate is_wanted) const {
    const Symbols table = symbols();
    for (const bool may_be_lazy : {true, false}) {
      for (const Elf64_Rela& relocation : relocations(may_be_lazy)) {
        const std::size_t index = ELF64_R_SYM(relocation.r_info);
        if (index == STN_UNDEF) continue;
        auto* const word = reinterpret_cast<void**>(base_ + relocation.r_offset);
        const Elf64_Sym& symbol = table.entries[index];
        if (is_wanted({table.names + symbol.st_name, word, may_be_lazy, is_weak_import(symbol)})) {
          return true;
        }
      }
    }
    return false;
  }

  // Leaves the page as protected as it was. Fails, with errno set, if the system will not let the
  // word change. The object must be fully loaded, and stay so meanwhile.
  [[nodiscard]] static bool rebind(void** word, void* address);

  const char* path;
  std::size_t place;  // In the order of loading, in which preloads follow the program.

 private:
  struct Symbols {
    const Elf64_Sym* entries;
    const char* names;
  };

  static bool is_weak_import(const Elf64_Sym& symbol) {
    return symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_WEAK;
  }

  [[nodiscard]] const Elf64_Phdr* segment(Elf64_Word type) const;
  [[nodiscard]] const Elf64_Dyn* dynamic() const;
  [[nodiscard]] Elf64_Xword value(Elf64_Sxword tag) const;
  template <class T>
  [[nodiscard]] const T* table(Elf64_Sxword tag) const;
  [[nodiscard]] Symbols symbols() const;
  [[nodiscard]] std::size_t symbol_count() const;
  [[nodiscard]] std::size_t import_count() const;
  [[nodiscard]] std::span<const Elf64_Rela> relocations(bool of_plt) const;

  Elf64_Addr base_;
  std::span<const Elf64_Phdr> segments_;
};

// The first in the order of loading. While the predicate runs, nothing is unloaded; it may search
// again, but must not call dlopen or dlsym, which take the loader's locks in the other order.
template <class Predicate>
std::optional<Object> find_object(Predicate is_wanted) {
  struct Search {
    Predicate& is_wanted;
    std::size_t place;
    std::optional<Object> found;
  } search{is_wanted, 0, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* state) {
        auto& search = *static_cast<Search*>(state);
        const Object object(*info, search.place++);
        if (search.is_wanted(object)) search.found = object;
        return search.found ? 1 : 0;
      },
      &search);
  return search.found;
}

std::optional<Object> object_at(const void* address);

// libsluice.so itself.
Object this_library();

// The object that dlopen was asked for when this one came in; the program, if it came at the start.
Object root_of(const Object& object);

// Keeps the first object that `is_wanted` picks loaded, and waits if another thread is loading it.
class PinnedObject {
 public:
  template <class Predicate>
  explicit PinnedObject(Predicate is_wanted) {
    std::array<char, PATH_MAX> root{};
    const void* inside = nullptr;
    find_object([&](const Object& each) {
      if (!is_wanted(each)) return false;
      std::snprintf(root.data(), root.size(), "%s", root_of(each).path);
      inside = each.start();
      return true;
    });
    if (inside != nullptr) pin(root.data(), inside);
  }
  PinnedObject(const PinnedObject&) = delete;
  PinnedObject& operator=(const PinnedObject&) = delete;
  ~PinnedObject();

  std::optional<Object> object;  // None if it was unloaded first.

 protected:
  void* root_handle = nullptr;  // Null if it came with the program.

 private:
  void pin(const char* root, const void* inside);
};

// How many objects have been loaded so far, and how many of them still are.
struct LoadCounts {
  unsigned long long ever = 0;
  std::size_t now = 0;

  // No object that came after the first `loads` has a place before this.
  [[nodiscard]] std::size_t first_place_after(unsigned long long loads) const {
    return ever - loads < now ? now - (ever - loads) : 0;
  }
};
LoadCounts load_counts();
unsigned long long loads_so_far();

}  // namespace sluice::front

#pragma GCC visibility pop
