#include "log/backtrace.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "base/files.hpp"
#include "base/lifetime.hpp"
#include "base/text.hpp"
#include "log/python.hpp"
#include "log/symbols.hpp"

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
  decltype(&unw_is_signal_frame) is_signal_frame = SLUICE_FIND(unw_is_signal_frame);
  decltype(&unw_get_proc_name) get_name = SLUICE_FIND(unw_get_proc_name);
  decltype(&unw_get_proc_info) get_info = SLUICE_FIND(unw_get_proc_info);

  [[nodiscard]] bool is_loaded() const { return library != nullptr && init != nullptr; }

  Count value_of(unw_cursor_t& cursor, int name) const {
    unw_word_t value = 0;
    get_register(&cursor, name, &value);
    return static_cast<Count>(value);
  }

  // In a stripped file, libunwind gives a static function the name of a neighbour. That is right
  // only if the neighbour is a mere jump to it, as Intel MPI's sends and receives are.
  std::string symbol(unw_cursor_t& cursor) const {
    constexpr Count kPaddedJump = 16;
    std::array<char, 1024> name{};
    unw_word_t offset = 0;
    unw_proc_info_t info{};
    get_name(&cursor, name.data(), name.size() - 1, &offset);
    const unw_word_t named = value_of(cursor, UNW_REG_IP) - offset;
    const bool is_neighbours = get_info(&cursor, &info) == 0 && info.start_ip - named > kPaddedJump;
    return is_neighbours ? "" : name.data();
  }
};

const Unwinder& unwinder() { return immortal<Unwinder>(); }

const std::string& program_file() {
  static const auto* const file = new std::string(real_path("/proc/self/exe"));
  return *file;
}

bool is_binding(const std::string& path) {
  const std::string_view name = name_of(path);
  return path.find("/mpi4py/") != std::string::npos ||
         path.find("/sluice_mpi4py/") != std::string::npos || name.starts_with("libffi.") ||
         name.starts_with("_ctypes.") || name.starts_with("_cffi_backend.");
}

bool is_go_between(const std::string& path) {
  const char* const preloaded = std::getenv("LD_PRELOAD");
  return is_binding(path) ||
         (path != program_file() && preloaded != nullptr &&
          std::string_view(preloaded).find(name_of(path)) != std::string_view::npos);
}

// This takes in the Fortran bindings: libmpifort, libmpichfort, libmpi_mpifh and the like.
bool is_mpi(const std::string& path) {
  return std::ranges::any_of(
      std::array{"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx"},
      [&](const char* prefix) { return name_of(path).starts_with(prefix); });
}

// The libraries that the front loads lie in one folder.
Frame::Owner owner_of(const std::string& path) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&is_mpi), &own);
  const bool is_beside_this = path != program_file() && folder_of(path) == folder_of(own.dli_fname);
  if (is_beside_this || name_of(path) == "libsluice.so") return Frame::Owner::sluice;
  if (is_mpi(path)) return Frame::Owner::mpi;
  return is_go_between(path) ? Frame::Owner::go_between : Frame::Owner::program;
}

std::optional<Frame> frame_at(Count address, const std::string& symbol = "") {
  Dl_info place{};
  void* object = nullptr;
  if (dladdr1(pointer_to(address), &place, &object, RTLD_DL_LINKMAP) == 0) return std::nullopt;
  const link_map& map = *static_cast<const link_map*>(object);
  const std::string path = map.l_name[0] != '\0' ? map.l_name : program_file();
  return Frame{{demangled(symbol.empty() && place.dli_sname != nullptr ? place.dli_sname : symbol),
                path, address - static_cast<Count>(map.l_addr)},
               owner_of(path)};
}

// Inside an interrupted frame lies one of the kernel's, its rt_sigframe, with the saved registers.
__attribute__((no_sanitize("address"))) Count fault_address_at(Count address, Count inner_frame) {
  if (inner_frame == 0) return 0;
  const auto registers_at = [&](Count offset) {
    return &static_cast<const ucontext_t*>(pointer_to(inner_frame + offset))->uc_mcontext;
  };
#if defined(__x86_64__)
  constexpr Count kPageFault = 14;
  const auto& saved = registers_at(0)->gregs;
  return saved[REG_RIP] == address && saved[REG_TRAPNO] == kPageFault ? saved[REG_CR2] : 0;
#elif defined(__aarch64__)
  const mcontext_t& saved = *registers_at(sizeof(siginfo_t));
  return static_cast<Count>(saved.pc) == address ? static_cast<Count>(saved.fault_address) : 0;
#elif defined(__powerpc64__)
  constexpr Count kDummyCallerFrame = 128;
  const mcontext_t& saved = *registers_at(kDummyCallerFrame);
  const bool is_fault =
      saved.signal == SIGSEGV && static_cast<Count>(saved.gp_regs[PT_NIP]) == address;
  return is_fault ? static_cast<Count>(saved.gp_regs[PT_DAR]) : 0;
#endif
}

Stack unwind(ucontext_t context, int flags) {
  const Unwinder& library = unwinder();
  unw_cursor_t cursor{};
  Stack stack;
  if (library.init(&cursor, reinterpret_cast<unw_context_t*>(&context), flags) != 0) return stack;
  Count inner_frame = 0;
  bool is_interrupted = flags == UNW_INIT_SIGNAL_FRAME;
  do {
    const Count address = library.value_of(cursor, UNW_REG_IP);
    const Count fault_address = fault_address_at(address, inner_frame);
    // A return address may belong to the line after the call.
    const bool is_exact = std::exchange(is_interrupted, false) || fault_address != 0;
    auto frame = frame_at(is_exact ? address : address - 1, library.symbol(cursor));
    // Without a vDSO, as under an emulator, the return from a handler is in no file.
    if (!frame && library.is_signal_frame(&cursor) > 0) frame.emplace();
    if (!frame) break;
    frame->fault_address = fault_address;
    frame->is_of_signal = library.is_signal_frame(&cursor) > 0;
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

Stack own_native_stack() {
  if (unwinder().is_loaded()) {
    ucontext_t context{};
    getcontext(&context);
    return unwind(context, 0);
  }
  Stack stack;
  for (void* address : return_addresses()) {
    if (auto frame = frame_at(address_of(address) - 1)) stack.push_back(std::move(*frame));
  }
  return stack;
}

bool is_in_interpreter(const Site& site) {
  const std::string& interpreter = python::interpreter();
  return !interpreter.empty() && real_path(site.file) == interpreter;
}

Stack script_frames(void* python_state) {
  Stack frames;
  for (const Site& site : python::script_stack(python_state)) {
    frames.push_back(
        {site, is_go_between(site.file) ? Frame::Owner::go_between : Frame::Owner::program});
  }
  return frames;
}

bool has_name_of_call(const Frame& frame) {
  return frame.function.starts_with("MPI_") || frame.function.starts_with("PMPI_");
}

bool is_of_call(const Frame& frame) {
  return frame.owner >= Frame::Owner::mpi || has_name_of_call(frame);
}

// The interpreter may also be inside the call, running a callback.
Stack with_script(Stack stack, void* python_state) {
  const auto outside = std::find_if(stack.rbegin(), stack.rend(), is_of_call).base();
  const auto first = std::find_if(outside, stack.end(), is_in_interpreter);
  const Stack script = first != stack.end() ? script_frames(python_state) : Stack{};
  if (script.empty()) return stack;
  stack.erase(first, stack.end());
  stack.insert(stack.end(), script.begin(), script.end());
  return stack;
}

bool is_programs(const Frame& frame) { return frame.owner == Frame::Owner::program; }

// The caller of the innermost MPI call, which may be a callback inside another. A profiler that is
// linked in is known by its wrapper, which has the name of the call.
Stack::const_iterator innermost_caller(const Stack& stack) {
  const auto first = std::ranges::find_if(stack, is_programs);
  const auto last = std::find_if(
      first, stack.end(), [](const Frame& frame) { return frame.owner >= Frame::Owner::mpi; });
  const auto wrapper = std::find_if(first, last, has_name_of_call);
  if (wrapper == last) return first;
  return std::find_if(wrapper, stack.end(), [&](const Frame& frame) {
    return is_programs(frame) && !has_name_of_call(frame) &&
           (frame.file != wrapper->file || frame.file == program_file());
  });
}

struct KnownSites {
  struct Entry {
    Site site;
    bool is_in_script = false;
  };

  std::mutex mutex;
  std::map<std::vector<void*>, Entry> by_stack;
};

// Naming a frame reads its file, which is far too slow to repeat for each call.
KnownSites::Entry native_call_site() {
  constexpr std::size_t kMostStacks = 4096;
  auto& [mutex, by_stack] = immortal<KnownSites>();
  const std::lock_guard guard(mutex);
  if (by_stack.size() == kMostStacks) by_stack.clear();
  const auto [entry, is_new] = by_stack.try_emplace(return_addresses());
  if (!is_new) return entry->second;
  const Stack stack = own_native_stack();
  if (const auto caller = innermost_caller(stack); caller != stack.end()) {
    entry->second = {*caller, is_in_interpreter(*caller)};
  }
  return entry->second;
}

}  // namespace

Stack stack_of(const StoppedThread& thread) {
  if (!unwinder().is_loaded()) return {};
  return with_script(unwind(*thread.context, thread.is_in_handler ? UNW_INIT_SIGNAL_FRAME : 0),
                     thread.python_state);
}

Stack own_stack() {
  python::interpreter();
  return with_script(own_native_stack(), python::thread_state());
}

void prepare_unwinder() { unwinder(); }

bool is_mpi_or_binding(const std::string& path) {
  return is_mpi(path) || is_binding(path) || name_of(path) == "libsluice.so";
}

std::vector<Site> callers_on(const Stack& stack) {
  std::vector<Site> callers;
  const auto outside = std::find_if(stack.rbegin(), stack.rend(), is_of_call).base();
  for (auto frame = outside; frame != stack.end(); ++frame) {
    const bool is_runtime = name_of(frame->file).starts_with("libc.") ||
                            name_of(frame->file).starts_with("libc-") ||
                            name_of(frame->file).starts_with("libpthread") ||
                            frame->file.starts_with("linux-vdso") || frame->function == "_start";
    if (is_programs(*frame) && !is_runtime) callers.push_back(*frame);
  }
  return callers;
}

std::string listing(const Stack& stack) {
  std::string lines;
  int depth = 0;
  for (const Frame& frame : stack) lines += text("  #", depth++, " ", frame.spelt(), "\n");
  return lines;
}

std::string backtrace() {
  Stack stack = own_stack();
  std::erase_if(stack, [](const Frame& frame) { return frame.owner == Frame::Owner::sluice; });
  return listing(stack);
}

Site call_site() {
  const auto [site, is_in_script] = native_call_site();
  const Stack script = is_in_script ? script_frames(python::thread_state()) : Stack{};
  const auto caller = std::ranges::find_if(script, is_programs);
  return caller != script.end() ? *caller : site;
}

bool is_return_to(const Site& site, const void* address) {
  const auto frame = frame_at(address_of(address) - 1);
  return frame && frame->file == site.file && frame->offset == site.offset;
}

}  // namespace sluice
