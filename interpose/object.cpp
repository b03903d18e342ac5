#include "object.hpp"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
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

// The file's headers do not tell: a tool such as GOTCHA opens a sealed page, and expects it to stay
// open. So the kernel is asked to add zero to the word, and fails if it cannot write there.
bool is_writable(void* word) {
  const int saved_errno = errno;
  const long result = syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                              FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0));
  errno = saved_errno;
  return result >= 0;
}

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

// No import lies beyond this. They come before the symbols that are hashed, if there are any.
std::size_t Object::import_count() const {
  const auto* const hash = table<GnuHash>(DT_GNU_HASH);
  if (hash == nullptr) return symbol_count();
  if (hash->first_hashed > 1) return hash->first_hashed;
  std::size_t count = 0;
  for (const Elf64_Rela& relocation : relocations(false)) {
    count = std::max<std::size_t>(count, ELF64_R_SYM(relocation.r_info) + 1);
  }
  return count;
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

bool Object::rebind(void** word, void* address) {
  const auto page_size = static_cast<Elf64_Addr>(sysconf(_SC_PAGESIZE));
  auto* const page =
      reinterpret_cast<void*>(reinterpret_cast<Elf64_Addr>(word) / page_size * page_size);
  // Or another thread could seal the page between two of these steps.
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  const bool is_sealed = !is_writable(word);
  const bool is_open = !is_sealed || mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0;
  if (is_open) __atomic_store_n(word, address, __ATOMIC_RELAXED);
  if (is_open && is_sealed) mprotect(page, page_size, PROT_READ);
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

void PinnedObject::pin(const char* root, const void* inside) {
  if (root[0] != '\0') {
    root_handle = dlopen(root, RTLD_LAZY | RTLD_NOLOAD);
    if (root_handle == nullptr) return;
  }
  // It may have been unloaded meanwhile, and another may be half loaded in its place.
  object = find_object([&](const Object& found) {
    return found.holds(inside) && std::strcmp(root_of(found).path, root) == 0;
  });
}

PinnedObject::~PinnedObject() {
  if (root_handle != nullptr) dlclose(root_handle);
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

LoadCounts load_counts() {
  LoadCounts counts;
  find_object([&](const Object& /*each*/) {
    if (counts.now++ == 0) counts.ever = loads_so_far();
    return false;
  });
  return counts;
}

}  // namespace sluice::front
