#include "log/backtrace.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <array>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/lifetime.hpp"
#include "base/text.hpp"

// libunwind's names are macros for ones that carry the architecture.
#define SLUICE_QUOTE(name) #name
#define SLUICE_FIND(name) reinterpret_cast<decltype(&(name))>(dlsym(library, SLUICE_QUOTE(name)))

namespace sluice {
namespace {

constexpr std::size_t kMostFrames = 64;

// libunwind also names static functions. It is loaded late and privately because it defines the
// symbols of the C++ exception machinery, which must not replace the program's.
struct Unwinder {
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  decltype(&unw_init_local2) init = SLUICE_FIND(unw_init_local2);
  decltype(&unw_step) step = SLUICE_FIND(unw_step);
  decltype(&unw_get_reg) get_register = SLUICE_FIND(unw_get_reg);
  decltype(&unw_get_proc_name) get_name = SLUICE_FIND(unw_get_proc_name);
  decltype(&unw_get_proc_info) get_info = SLUICE_FIND(unw_get_proc_info);

  [[nodiscard]] bool is_loaded() const { return library != nullptr && init != nullptr; }

  Count value_of(unw_cursor_t& cursor, int name) const {
    unw_word_t value = 0;
    get_register(&cursor, name, &value);
    return static_cast<Count>(value);
  }

  // In a stripped file, libunwind gives a static function the name of the one before it.
  std::string symbol(unw_cursor_t& cursor) const {
    std::array<char, 1024> name{};
    unw_word_t offset = 0;
    unw_proc_info_t info{};
    get_name(&cursor, name.data(), name.size() - 1, &offset);
    const bool is_neighbours =
        get_info(&cursor, &info) == 0 && info.start_ip > value_of(cursor, UNW_REG_IP) - offset;
    return is_neighbours ? "" : name.data();
  }
};

const Unwinder& unwinder() { return immortal<Unwinder>(); }

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

Frame::Owner owner_of(const Dl_info& place) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&demangled), &own);
  const std::string_view path = place.dli_fname;
  const std::string_view file = path.substr(path.rfind('/') + 1);
  if (place.dli_fbase == own.dli_fbase || file == "libsluice.so") return Frame::Owner::sluice;
  // This takes in the Fortran bindings: libmpifort, libmpichfort, libmpi_mpifh and the like.
  for (const char* prefix : {"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx"}) {
    if (file.starts_with(prefix)) return Frame::Owner::mpi;
  }
  return Frame::Owner::program;
}

std::optional<Frame> frame_at(Count address, const std::string& symbol = "") {
  Dl_info place{};
  if (dladdr(pointer_to(address), &place) == 0) return std::nullopt;
  return Frame{demangled(symbol.empty() && place.dli_sname != nullptr ? place.dli_sname : symbol),
               place.dli_fname, address - address_of(place.dli_fbase), owner_of(place)};
}

// Inside an interrupted frame lies one of the kernel's, which starts with the saved registers.
__attribute__((no_sanitize("address"))) Count fault_address_at([[maybe_unused]] Count address,
                                                               [[maybe_unused]] Count inner_frame) {
#ifdef __x86_64__
  constexpr Count kPageFault = 14;
  const auto* const saved = static_cast<const ucontext_t*>(pointer_to(inner_frame));
  if (saved != nullptr && saved->uc_mcontext.gregs[REG_RIP] == address &&
      saved->uc_mcontext.gregs[REG_TRAPNO] == kPageFault) {
    return saved->uc_mcontext.gregs[REG_CR2];
  }
#endif
  return 0;
}

Stack unwind(ucontext_t context, int flags) {
  const Unwinder& library = unwinder();
  unw_cursor_t cursor{};
  Stack stack;
  if (library.init(&cursor, reinterpret_cast<unw_context_t*>(&context), flags) != 0) return stack;
  Count inner_frame = 0;
  do {
    const Count address = library.value_of(cursor, UNW_REG_IP);
    auto frame = frame_at(address, library.symbol(cursor));
    if (!frame) break;
    frame->fault_address = fault_address_at(address, inner_frame);
    frame->stack_pointer = inner_frame = library.value_of(cursor, UNW_REG_SP);
    stack.push_back(std::move(*frame));
  } while (stack.size() < kMostFrames && library.step(&cursor) > 0);
  return stack;
}

std::vector<void*> return_addresses() {
  std::vector<void*> addresses(kMostFrames);
  addresses.resize(::backtrace(addresses.data(), kMostFrames));
  return addresses;
}

Stack own_stack() {
  if (unwinder().is_loaded()) {
    ucontext_t context{};
    getcontext(&context);
    return unwind(context, 0);
  }
  Stack stack;
  for (void* address : return_addresses()) {
    if (auto frame = frame_at(address_of(address))) stack.push_back(std::move(*frame));
  }
  return stack;
}

struct KnownSites {
  std::mutex mutex;
  std::map<std::vector<void*>, std::string> by_stack;
};

}  // namespace

std::string Frame::place() const {
  return text(function.empty() ? "??" : function, " (", file, "+", hexadecimal(offset), ")");
}

Stack stack_at(const ucontext_t& context) {
  return unwinder().is_loaded() ? unwind(context, UNW_INIT_SIGNAL_FRAME) : Stack{};
}

void prepare_unwinder() { unwinder(); }

std::string listing(const Stack& stack) {
  std::string lines;
  int depth = 0;
  for (const Frame& frame : stack) lines += text("  #", depth++, " ", frame.place(), "\n");
  return lines;
}

std::string backtrace() {
  Stack stack = own_stack();
  std::erase_if(stack, [](const Frame& frame) { return frame.owner == Frame::Owner::sluice; });
  return listing(stack);
}

// Naming a frame reads its file, which is far too slow to repeat for each call.
std::string call_site() {
  constexpr std::size_t kMostStacks = 4096;
  auto& [mutex, by_stack] = immortal<KnownSites>();
  const std::lock_guard guard(mutex);
  if (by_stack.size() == kMostStacks) by_stack.clear();
  const auto [entry, is_new] = by_stack.try_emplace(return_addresses(), "??");
  if (!is_new) return entry->second;
  const Stack stack = own_stack();
  // A profiler's wrapper has the name of the call.
  const auto caller = std::find_if(stack.begin(), stack.end(), [](const Frame& frame) {
    return frame.owner == Frame::Owner::program && !frame.function.starts_with("MPI_");
  });
  if (caller != stack.end()) entry->second = caller->place();
  return entry->second;
}

}  // namespace sluice
