#include "bindings.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "find_mpi.hpp"
#include "lookup.hpp"
#include "modules.hpp"
#include "object.hpp"

namespace sluice::front {
namespace {

bool is_plain_name(const char* name) {
  return std::strncmp(name, "MPI_", 4) == 0 || std::strncmp(name, "MPIX_", 5) == 0;
}

bool is_profiling_name(const char* name) { return name[0] == 'P' && is_plain_name(name + 1); }
bool is_dlsym(const char* name) { return std::strcmp(name, "dlsym") == 0; }

// Sluice's place among the libraries of the process.
class Stack {
 public:
  // Sluice's function of this name, or null.
  [[nodiscard]] void* entry(const char* name) const {
    const bool may_have = is_plain_name(name) || is_profiling_name(name) || is_dlsym(name);
    return may_have ? sluice_.definition(name) : nullptr;
  }

  [[nodiscard]] bool is_behind(const Object& object) const { return object.place > sluice_.place; }

  [[nodiscard]] bool is_interposer(const Object& object) const {
    return is_behind(object) && sluice_.any_export([&](const char* name) {
      return is_profiling_name(name) && object.definition(name) != nullptr;
    });
  }

  // An interposer may leave its lookups to a library that it needs.
  [[nodiscard]] bool works_for_interposer(const Object& object) const {
    return is_interposer(object) || find_object([&](const Object& other) {
             return is_behind(other) && other.needs(object) && is_interposer(other);
           });
  }

  [[nodiscard]] bool is_substitute(const void* function) const {
    if (function == nullptr || (mpi_ && mpi_->holds(function))) return false;
    const auto owner = object_at(function);
    // A profiler with a dlsym of its own would find the MPI without asking Sluice's.
    return owner && is_behind(*owner) && !is_interposer(*owner) && !owner->definition("dlsym");
  }

  // Whether this function lies on the way from Sluice's to what Sluice stands in for.
  [[nodiscard]] bool is_past_sluice(const void* function, const char* name) const {
    if (function == nullptr || is_disabled_) return false;
    if (is_dlsym(name)) {
      return function == reinterpret_cast<void*>(system_dlsym()) &&
             !first_to_define(name).holds(function);
    }
    if (mpi_function(name) == nullptr) return false;
    return mpi_->holds(function) ||
           (function == lookup(RTLD_NEXT, name) && !is_substitute(function));
  }

  // Null too if the program has put its MPI before Sluice, which then serves nothing.
  [[nodiscard]] void* mpi_function(const char* name) const {
    return mpi_ && is_behind(*mpi_) ? mpi_->definition(name) : nullptr;
  }

  // Sluice supplies the calls that an MPI lacks, and otherwise has none of its own to show.
  [[nodiscard]] bool supplies_calls() const { return mpi_ && !is_disabled_; }

  [[nodiscard]] bool mpi_came_late() const { return mpi_came_late_; }

  // The definition that the loader gives to all: the program's, a profiler's or Sluice's.
  [[nodiscard]] Object first_to_define(const char* name) const {
    return *find_object([&](const Object& object) { return object.definition(name) != nullptr; });
  }

 private:
  Object sluice_ = this_library();
  std::optional<Object> mpi_ = find_mpi();
  bool is_disabled_ = mpi_ && front_settings().is_disabled;
  bool mpi_came_late_ = mpi_ && !root_of(*mpi_).is_program();
};

// The libraries in which one object looks for its symbols, after the global ones or, with
// RTLD_DEEPBIND, before them. The loader does not tell which.
class Scope : public PinnedObject {
 public:
  Scope(const Stack& stack, auto is_wanted) : PinnedObject(is_wanted), stack_(stack) {}

  // A stub may have PMPI_ names too.
  [[nodiscard]] bool is_interposer() const { return stack_.is_interposer(*object) && !lacks_mpi(); }

  // The substitute that the object would call without Sluice, or null.
  [[nodiscard]] void* substitute(const char* name) const {
    void* const entry = stack_.entry(name);
    if (!is_plain_name(name) || !stack_.first_to_define(name).holds(entry)) return nullptr;
    void* const own = local(name);
    if (brings_mpi(own, name)) return nullptr;
    void* const global = lookup(RTLD_NEXT, name);
    if (own == nullptr || own == entry || came_first(global)) {
      return stack_.is_substitute(global) ? global : nullptr;
    }
    return lacks_mpi() || stack_.is_substitute(own) ? own : nullptr;
  }

  // For a name that the loader has yet to bind: a function that suits either order of search, or
  // null if the loader's choice will.
  [[nodiscard]] void* choice(const char* name) const {
    void* const own = local(name);
    void* const meant = substitute(name);
    if (!stack_.is_past_sluice(own, name)) return own == nullptr || own == meant ? meant : nullptr;
    if (meant != nullptr) return meant;
    const Object first = stack_.first_to_define(name);
    return first.is_program() && brings_mpi(own, name) ? stack_.entry(name)
                                                       : first.definition(name);
  }

  // Whether the object would find no such function without Sluice.
  [[nodiscard]] bool lacks(const char* name) const {
    void* const own = local(name);
    return (own == nullptr || own == stack_.entry(name)) && lookup(RTLD_NEXT, name) == nullptr;
  }

 private:
  [[nodiscard]] void* local(const char* name) const {
    return root_handle != nullptr ? lookup(root_handle, name) : nullptr;
  }

  [[nodiscard]] bool lacks_mpi() const {
    return root_handle != nullptr && local(kLandmark) == nullptr;
  }

  // Who brings an MPI into a program that has only stubs means that MPI.
  [[nodiscard]] bool brings_mpi(const void* own, const char* name) const {
    return stack_.mpi_came_late() && own != nullptr && own == stack_.mpi_function(name);
  }

  // Whether that function was there when the object's symbols were bound.
  [[nodiscard]] bool came_first(const void* function) const {
    const auto owner = object_at(function);
    return owner && owner->place < object->place;
  }

  const Stack& stack_;
};

// What the import should hold, or null if it is to be left.
void* correction(const Stack& stack, const Scope& scope, const Object::Import& import) {
  void* const entry = stack.entry(import.name);
  void* const bound = __atomic_load_n(import.word, __ATOMIC_RELAXED);
  if (bound == entry) return scope.substitute(import.name);
  if (!scope.object->holds(bound))
    return stack.is_past_sluice(bound, import.name) ? entry : nullptr;
  const bool is_unbound = import.may_be_lazy && bound != scope.object->definition(import.name);
  return is_unbound ? scope.choice(import.name) : nullptr;
}

// Returns whether the object calls a substitute.
bool correct(const Stack& stack, std::size_t place) {
  const Scope scope(stack, [&](const Object& object) {
    return object.place == place &&
           object.any_import([&](Object::Import import) { return stack.entry(import.name); });
  });
  if (!scope.object || scope.is_interposer()) return false;
  bool calls_substitute = false;
  const bool failed = scope.object->any_import([&](Object::Import import) {
    if (stack.entry(import.name) == nullptr || !scope.object->holds(import.word, PF_W))
      return false;
    calls_substitute = calls_substitute || scope.substitute(import.name) != nullptr;
    if (import.is_weak && !stack.supplies_calls() && *import.word == stack.entry(import.name) &&
        scope.lacks(import.name)) {
      // A failure ends nothing: the call returns an error if it is made.
      [[maybe_unused]] const bool is_hidden = Object::rebind(import.word, nullptr);
      return false;
    }
    void* const function = correction(stack, scope, import);
    return function != nullptr && !Object::rebind(import.word, function);
  });
  if (failed) {
    std::fprintf(stderr,
                 "sluice: cannot lead the MPI calls of %s to where they belong: mprotect: %s. Run "
                 "this job without Sluice.\n",
                 scope.object->name(), std::strerror(errno));
    std::_Exit(EXIT_FAILURE);
  }
  return calls_substitute;
}

bool has_mpi_or_stub() {
  static std::atomic<unsigned long long> loads_searched = 0;
  const std::atomic_ref has(mpi_or_stub_is_loaded);
  if (has || loads_searched == loads_so_far()) return has;
  const unsigned long long loads = loads_searched;
  const LoadCounts counts = load_counts();
  const std::size_t first = std::max(counts.first_place_after(loads), this_library().place + 1);
  const auto library = find_object([&](const Object& object) {
    return object.place >= first && object.definition("MPI_Init") != nullptr;
  });
  if (library) has = true;
  loads_searched = counts.ever;
  return has;
}

// A program may test a weak symbol before it calls anything. Others pay one pass over the names
// that they import.
[[gnu::constructor]] void hide_from_weak_imports() {
  const auto imports_call_weakly = [](const Object& object) {
    return object.any_weak_import(
        [](const char* name) { return is_plain_name(name) || is_profiling_name(name); });
  };
  if (!find_object(imports_call_weakly)) return;
  const Stack stack;
  if (stack.supplies_calls()) return;
  for (std::size_t place = load_counts().now; place-- > 0;) {
    const auto object = find_object([&](const Object& each) { return each.place == place; });
    if (object && imports_call_weakly(*object)) correct(stack, place);
  }
}

}  // namespace

bool brings_mpi_or_stub(void* handle, Dlsym next_dlsym) {
  if (std::atomic_ref(mpi_or_stub_is_loaded)) return true;
  void* const found = next_dlsym(handle, "MPI_Init");
  dlerror();
  return found != nullptr &&
         (found != lookup(RTLD_DEFAULT, "MPI_Init") || lookup(RTLD_NEXT, "MPI_Init") != nullptr);
}

bool must_hide(const void* caller, void* handle, const char* name) {
  const Stack stack;
  void* const entry = stack.entry(name);
  if (entry == nullptr || stack.supplies_calls()) return false;
  if (handle == RTLD_NEXT) {
    const auto asker = object_at(caller);
    const auto next = find_object([&](const Object& object) {
      return asker && object.place > asker->place && object.definition(name) != nullptr;
    });
    return next && next->holds(entry);
  }
  if (lookup(handle, name) != entry) return false;
  if (handle != RTLD_DEFAULT || lookup(RTLD_NEXT, name) != nullptr) return true;
  const Scope scope(stack, [&](const Object& object) { return object.holds(caller); });
  return !scope.object || scope.lacks(name);
}

bool imports_weakly(const void* caller, const char* name) {
  const auto object = object_at(caller);
  return object &&
         object->any_weak_import([&](const char* each) { return std::strcmp(each, name) == 0; });
}

bool correct_new_objects() {
  static std::atomic<unsigned long long> loads_corrected = 0;
  // A tool's wrapper of dlopen may call dlsym.
  [[gnu::tls_model("initial-exec")]] static thread_local bool is_correcting = false;
  const unsigned long long loads = loads_corrected;
  if (is_correcting || !has_mpi_or_stub() || loads == loads_so_far()) return false;
  is_correcting = true;
  const Stack stack;
  const LoadCounts counts = load_counts();
  bool calls_substitute = false;
  // Backwards, because an unloading moves objects forwards.
  for (std::size_t place = counts.now; place > load_counts().first_place_after(loads);) {
    calls_substitute |= correct(stack, --place);
  }
  loads_corrected = counts.ever;
  is_correcting = false;
  return calls_substitute;
}

void* substitute_for(const void* caller, const char* name) {
  const Stack stack;
  const auto is_profiling_form = [&](Object::Import import) {
    return std::strcmp(import.name, name) == 0;
  };
  const Scope scope(stack, [&](const Object& object) {
    return object.holds(caller) && !object.any_import(is_profiling_form);
  });
  return scope.object && !scope.is_interposer() ? scope.substitute(name + 1) : nullptr;
}

const char* tool_that_hides_lookups(void* mpi_handle) {
  constexpr const char* kName = "PMPI_Recv";
  const Stack stack;
  const Object first = stack.first_to_define("dlsym");
  const auto ask = reinterpret_cast<Dlsym>(first.definition("dlsym"));
  const bool hides = ask != system_dlsym() && stack.is_past_sluice(ask(mpi_handle, kName), kName);
  return hides ? first.name() : nullptr;
}

void* corrected_lookup(const void* caller, void* handle, const char* name) {
  if (!has_mpi_or_stub()) return nullptr;
  const Stack stack;
  void* const entry = stack.entry(name);
  const auto asker = object_at(caller);
  if (entry == nullptr || (asker && stack.works_for_interposer(*asker))) return nullptr;
  if (handle == RTLD_DEFAULT) {
    const Scope scope(stack, [&](const Object& object) { return object.holds(caller); });
    return scope.object ? scope.choice(name) : nullptr;
  }
  if (handle != RTLD_NEXT)
    return stack.is_past_sluice(lookup(handle, name), name) ? entry : nullptr;

  // From behind Sluice, the next after the last substitute is past it.
  if (!asker || !stack.is_behind(*asker) || stack.mpi_function(name) == nullptr) return nullptr;
  const auto next = find_object([&](const Object& object) {
    return object.place > asker->place && object.definition(name) != nullptr;
  });
  return !next || stack.is_interposer(*next) ? entry : nullptr;
}

}  // namespace sluice::front
