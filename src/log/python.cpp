#include "log/python.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "base/files.hpp"
#include "base/lifetime.hpp"

namespace sluice::python {
namespace {

template <class Function>
Function* find(const char* name) {
  void* const found = dlsym(RTLD_DEFAULT, name);
  dlerror();
  return reinterpret_cast<Function*>(found);
}

std::atomic<void* (*)()> get_thread_state = nullptr;

// Python 3.13 and 3.14 export no function that dumps a stack. They publish the layout of their
// frames for debuggers, in a table at the start of _PyRuntime; these are places in that table.
struct Layout {
  int current_frame, previous, code, owner, file, name;
};

struct Interpreter {
  Interpreter() {
    get_thread_state = find<void*()>("PyGILState_GetThisThreadState");
    if (get_thread_state == nullptr) return;
    file = file_holding(reinterpret_cast<void*>(get_thread_state.load()));
    if (dump == nullptr) dump = find<void(int, void*)>("_Py_DumpTraceback");
    const bool has_table = table != nullptr && std::memcmp(table, "xdebugpy", sizeof *table) == 0;
    const std::uint64_t release = has_table && line_of != nullptr ? table[1] >> 16 : 0;
    if (release == 0x030d) layout = {23, 29, 30, 33, 35, 36};
    if (release == 0x030e) layout = {26, 32, 33, 36, 40, 41};
  }

  template <class Value>
  Value member(const void* object, int place) const {
    Value value{};
    std::memcpy(&value, static_cast<const char*>(object) + table[place], sizeof value);
    return value;
  }

  // PyUnicode_AsUTF8 may allocate.
  std::string in_ascii(void* string) const {
    std::string letters(std::max<ssize_t>(length_of(string), 0), '?');
    for (ssize_t i = 0; i < std::ssize(letters); ++i) {
      if (const std::uint32_t letter = letter_at(string, i); letter < 128) {
        letters[i] = static_cast<char>(letter);
      }
    }
    return letters;
  }

  std::string file;
  void (*dump)(int, void*) = find<void(int, void*)>("PyUnstable_DumpTraceback");
  const std::uint64_t* table = find<const std::uint64_t>("_PyRuntime");
  int (*line_of)(void*) = find<int(void*)>("PyUnstable_InterpreterFrame_GetLine");
  ssize_t (*length_of)(void*) = find<ssize_t(void*)>("PyUnicode_GetLength");
  std::uint32_t (*letter_at)(void*,
                             ssize_t) = find<std::uint32_t(void*, ssize_t)>("PyUnicode_ReadChar");
  std::optional<Layout> layout;
};

std::vector<Site> walk_frames(const Interpreter& python, void* thread) {
  constexpr std::size_t kMostScriptFrames = 100;
  constexpr char kFirstOwnerWithoutCode = 3;
  constexpr Count kTagBits = 3;
  const Layout& at = *python.layout;
  std::vector<Site> sites;
  for (void* frame = python.member<void*>(thread, at.current_frame);
       frame != nullptr && sites.size() < kMostScriptFrames;
       frame = python.member<void*>(frame, at.previous)) {
    if (python.member<char>(frame, at.owner) >= kFirstOwnerWithoutCode) continue;
    const void* const code = pointer_to(python.member<Count>(frame, at.code) & ~kTagBits);
    sites.push_back({python.in_ascii(python.member<void*>(code, at.name)),
                     python.in_ascii(python.member<void*>(code, at.file)), 0,
                     std::max(python.line_of(frame), 1)});
  }
  return sites;
}

std::string dump_of(const Interpreter& python, void* thread) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return "";
  python.dump(ends[1], thread);
  std::string dump(16 * kKiB, '\0');
  dump.resize(std::max<ssize_t>(read(ends[0], dump.data(), dump.size()), 0));
  for (const int end : ends) close(end);
  return dump;
}

// Each frame is a line such as: File "solve.py", line 12 in exchange
std::vector<Site> parse_dump(std::string_view rest) {
  const auto take_until = [&rest](std::string_view mark) {
    std::string taken(rest.substr(0, rest.find(mark)));
    rest.remove_prefix(std::min(taken.size() + mark.size(), rest.size()));
    return taken;
  };
  std::vector<Site> sites;
  for (take_until("File \""); !rest.empty(); take_until("File \"")) {
    Site& site = sites.emplace_back();
    site.file = take_until("\", line ");
    site.script_line = std::max(std::atoi(take_until(" in ").c_str()), 1);
    site.function = take_until("\n");
  }
  return sites;
}

}  // namespace

const std::string& interpreter() { return immortal<Interpreter>().file; }

void* thread_state() {
  const auto get = get_thread_state.load();
  return get != nullptr ? get() : nullptr;
}

std::vector<Site> script_stack(void* thread_state) {
  const Interpreter& python = immortal<Interpreter>();
  if (thread_state == nullptr) return {};
  std::vector<Site> sites =
      python.layout ? walk_frames(python, thread_state)
                    : parse_dump(python.dump != nullptr ? dump_of(python, thread_state) : "");
  // They would hide the script's `import`, which is where mpi4py starts the MPI.
  std::erase_if(sites, [](const Site& site) { return site.file.starts_with("<frozen importlib"); });
  return sites;
}

}  // namespace sluice::python
