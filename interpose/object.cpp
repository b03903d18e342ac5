#include "object.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace sluice::front {
namespace {

// A DT_GNU_HASH table. Each bucket starts a run of symbols, and an odd hash ends the run.
struct GnuHash {
  std::uint32_t bucket_count;
  std::uint32_t first_hashed;
  std::uint32_t filter_words;
  std::uint32_t filter_shift;

  static std::uint32_t of(const char* name) {
    std::uint32_t hash = 5381;
    for (; *name != '\0'; ++name) hash = 33 * hash + static_cast<unsigned char>(*name);
    return hash;
  }

  [[nodiscard]] std::span<const std::uint32_t> buckets() const {
    const auto* const filter = reinterpret_cast<const Elf64_Addr*>(this + 1);
    return {reinterpret_cast<const std::uint32_t*>(filter + filter_words), bucket_count};
  }

  [[nodiscard]] std::uint32_t end_of_run(std::uint32_t symbol) const {
    if (symbol == STN_UNDEF) return symbol;
    const std::uint32_t* const hashes = buckets().data() + bucket_count;
    while (hashes[symbol - first_hashed] % 2 == 0) ++symbol;
    return symbol + 1;
  }
};

const char* file_name(const char* path) {
  const char* const slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

}  // namespace

const Elf64_Phdr* Object::segment(Elf64_Word type) const {
  const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
  return found != segments_.end() ? &*found : nullptr;
}

const Elf64_Dyn* Object::dynamic() const {
  static constexpr Elf64_Dyn kEnd{};
  const Elf64_Phdr* const found = segment(PT_DYNAMIC);
  return found != nullptr ? reinterpret_cast<const Elf64_Dyn*>(base_ + found->p_vaddr) : &kEnd;
}

Elf64_Xword Object::value(Elf64_Sxword tag) const {
  const Elf64_Dyn* entry = dynamic();
  while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

// The loader has added the base, except where it cannot write, as in the vDSO.
template <class T>
const T* Object::table(Elf64_Sxword tag) const {
  const Elf64_Addr address = value(tag);
  if (address == 0) return nullptr;
  const auto* const as_it_stands = reinterpret_cast<const T*>(address);
  return holds(as_it_stands) ? as_it_stands : reinterpret_cast<const T*>(base_ + address);
}

Object::Symbols Object::symbols() const {
  return {table<Elf64_Sym>(DT_SYMTAB), table<char>(DT_STRTAB)};
}

std::size_t Object::symbol_count() const {
  if (const auto* const hash = table<Elf64_Word>(DT_HASH)) return hash[1];
  const auto* const hash = table<GnuHash>(DT_GNU_HASH);
  return hash != nullptr ? hash->end_of_run(std::ranges::max(hash->buckets())) : 0;
}

std::span<const Elf64_Rela> Object::relocations(bool of_plt) const {
  const std::span all(table<Elf64_Rela>(of_plt ? DT_JMPREL : DT_RELA),
                      value(of_plt ? DT_PLTRELSZ : DT_RELASZ) / sizeof(Elf64_Rela));
  // Most name no symbol, and the linker has put those first.
  return of_plt ? all : all.subspan(std::min<std::size_t>(value(DT_RELACOUNT), all.size()));
}

const void* Object::start() const {
  return reinterpret_cast<const void*>(base_ + segment(PT_LOAD)->p_vaddr);
}

bool Object::holds(const void* address, Elf64_Word with_flags) const {
  return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & with_flags) == with_flags &&
           reinterpret_cast<Elf64_Addr>(address) - base_ - segment.p_vaddr < segment.p_memsz;
  });
}

bool Object::needs(const Object& library) const {
  const char* const names = symbols().names;
  for (const Elf64_Dyn* entry = dynamic(); entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != DT_NEEDED) continue;
    if (std::strcmp(file_name(names + entry->d_un.d_val), file_name(library.path)) == 0)
      return true;
  }
  return false;
}

void* Object::definition(const char* name) const {
  std::size_t first = 0;
  std::size_t end = 0;
  if (const auto* const hash = table<GnuHash>(DT_GNU_HASH)) {
    first = hash->buckets()[GnuHash::of(name) % hash->bucket_count];
    end = hash->end_of_run(first);
  } else {
    end = symbol_count();
  }
  const Symbols table = symbols();
  for (const Elf64_Sym& symbol : std::span(table.entries + first, end - first)) {
    if (symbol.st_shndx != SHN_UNDEF && std::strcmp(table.names + symbol.st_name, name) == 0) {
      return reinterpret_cast<void*>(base_ + symbol.st_value);
    }
  }
  return nullptr;
}

bool Object::rebind(void** word, void* address) const {
  const auto page_size = static_cast<Elf64_Addr>(sysconf(_SC_PAGESIZE));
  const auto page_of = [&](Elf64_Addr byte) { return byte - byte % page_size; };
  const Elf64_Addr page = page_of(reinterpret_cast<Elf64_Addr>(word));
  const Elf64_Phdr* const sealed = segment(PT_GNU_RELRO);
  const bool is_sealed = sealed != nullptr && page >= page_of(base_ + sealed->p_vaddr) &&
                         page < page_of(base_ + sealed->p_vaddr + sealed->p_memsz);
  const auto allow = [&](int access) {
    return !is_sealed || mprotect(reinterpret_cast<void*>(page), page_size, access) == 0;
  };
  // Or another thread could seal the page between two of these steps.
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  const bool is_open = allow(PROT_READ | PROT_WRITE);
  if (is_open) {
    __atomic_store_n(word, address, __ATOMIC_RELAXED);
    allow(PROT_READ);
  }
  pthread_mutex_unlock(&mutex);
  return is_open;
}

std::optional<Object> object_at(const void* address) {
  return find_object([&](const Object& object) { return object.holds(address); });
}

Object this_library() { return *object_at(reinterpret_cast<const void*>(&this_library)); }

Object root_of(const Object& object) {
  // Preloads, which nothing needs, come before the loader.
  const std::size_t loader = object_at(reinterpret_cast<void*>(_r_debug.r_brk))->place;
  Object root = object;
  while (root.place > loader) {
    const auto parent = find_object(
        [&](const Object& other) { return other.place == root.place || other.needs(root); });
    if (!parent || parent->place == root.place) return root;
    root = *parent;
  }
  return *find_object([](const Object& first) { return first.is_program(); });
}

unsigned long long loads_so_far() {
  unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* result) {
        *static_cast<unsigned long long*>(result) = info->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

Census census() {
  Census counts;
  find_object([&](const Object& /*each*/) {
    if (counts.now++ == 0) counts.ever = loads_so_far();
    return false;
  });
  return counts;
}

}  // namespace sluice::front
