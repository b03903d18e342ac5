#include "diagnostics/backtrace.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/count.hpp"
#include "base/text.hpp"

// libunwind's names are macros for ones that carry the architecture.
#define SLUICE_QUOTE(name) #name
#define SLUICE_FIND(library, name) \
  reinterpret_cast<decltype(&(name))>(dlsym(library, SLUICE_QUOTE(name)))

namespace sluice {
namespace {

constexpr std::size_t kMostFrames = 48;

struct Frame {
  Count address;
  std::string symbol;
};

// libunwind also names static functions. It is loaded late and privately because it defines the
// symbols of the C++ exception machinery, which must not replace the program's.
std::vector<Frame> frames_from_libunwind() {
  static void* const library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {};
  const auto init = SLUICE_FIND(library, unw_init_local);
  const auto step = SLUICE_FIND(library, unw_step);
  const auto get_register = SLUICE_FIND(library, unw_get_reg);
  const auto get_name = SLUICE_FIND(library, unw_get_proc_name);
  unw_context_t context{};
  unw_cursor_t cursor{};
#ifdef __aarch64__
  unw_getcontext(&context);
#else
  getcontext(&context);
#endif
  std::vector<Frame> frames;
  if (init(&cursor, &context) != 0) return frames;
  while (frames.size() < kMostFrames && step(&cursor) > 0) {
    unw_word_t address = 0;
    unw_word_t offset = 0;
    std::array<char, 1024> name{};
    get_register(&cursor, UNW_REG_IP, &address);
    get_name(&cursor, name.data(), name.size(), &offset);
    frames.push_back({static_cast<Count>(address), name.data()});
  }
  return frames;
}

std::vector<Frame> frames_from_libc() {
  std::vector<void*> addresses(kMostFrames);
  addresses.resize(::backtrace(addresses.data(), kMostFrames));
  std::vector<Frame> frames;
  for (void* address : addresses) {
    Dl_info place{};
    dladdr(address, &place);
    frames.push_back({address_of(address), place.dli_sname != nullptr ? place.dli_sname : ""});
  }
  return frames;
}

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol.empty() ? "??" : symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

std::string hexadecimal(Count value) {
  std::array<char, 20> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr};
}

}  // namespace

std::string backtrace() {
  std::vector<Frame> frames = frames_from_libunwind();
  if (frames.empty()) frames = frames_from_libc();
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&demangled), &own);
  std::string lines;
  int depth = 0;
  for (const Frame& frame : frames) {
    Dl_info place{};
    if (dladdr(pointer_to(frame.address), &place) == 0 || place.dli_fbase == own.dli_fbase)
      continue;
    lines += text("  #", depth++, " ", demangled(frame.symbol), " (", place.dli_fname, "+0x",
                  hexadecimal(frame.address - address_of(place.dli_fbase)), ")\n");
  }
  return lines;
}

}  // namespace sluice
