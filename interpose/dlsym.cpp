// Sluice's dlsym, its one export that is no MPI call. A program that opens libmpi and asks that
// handle for its functions would otherwise run no code of Sluice's at all. It is also where Sluice
// learns of a library that dlopen has brought in, before the program can call it.
//
// The answer for RTLD_NEXT and RTLD_DEFAULT depends on the return address, so the next dlsym must
// be reached by a jump. No compiler promises one; hence the assembly.

#include <dlfcn.h>

#include "bindings.hpp"
#include "lookup.hpp"

// Calls route_dlsym with the return address as a third argument, and jumps where that says.
asm(R"(
    .pushsection .text
    .globl dlsym
    .type dlsym, %function
    .balign 16
dlsym:
    .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
    endbr64
    mov (%rsp), %rdx
    push %rsi
    .cfi_adjust_cfa_offset 8
    call route_dlsym
    pop %rsi
    .cfi_adjust_cfa_offset -8
    mov %rdx, %rdi
    jmp *%rax
)"
#elif defined(__aarch64__)
    R"(
    hint 34  // bti c
    stp x1, x30, [sp, -16]!
    .cfi_adjust_cfa_offset 16
    .cfi_rel_offset x30, 8
    mov x2, x30
    bl route_dlsym
    mov x16, x0
    mov x0, x1
    ldp x1, x30, [sp], 16
    .cfi_adjust_cfa_offset -16
    .cfi_restore x30
    br x16
)"
#elif defined(__powerpc64__) && _CALL_ELF == 2
    R"(
0:  addis 2, 12, .TOC.-0b@ha
    addi 2, 2, .TOC.-0b@l
    .localentry dlsym, .-dlsym
    mflr 5
    std 5, 16(1)
    stdu 1, -48(1)
    .cfi_adjust_cfa_offset 48
    .cfi_offset lr, 16
    std 4, 32(1)
    bl route_dlsym
    nop
    mr 12, 3
    mr 3, 4
    ld 4, 32(1)
    addi 1, 1, 48
    .cfi_adjust_cfa_offset -48
    ld 0, 16(1)
    mtlr 0
    .cfi_restore lr
    mtctr 12
    bctr
)"
#else
#error "Sluice's dlsym is written for x86-64, aarch64 and ppc64le; add this processor here."
#endif
    R"(
    .cfi_endproc
    .size dlsym, .-dlsym
    .popsection
)");

namespace sluice::front {
namespace {

// Another tool's, or the C library's.
SLUICE_BEFORE_SANITIZERS Dlsym next_dlsym() {
  static void* known = nullptr;
  void* next = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (next == nullptr) {
    next = system_dlsym()(RTLD_NEXT, "dlsym");
    if (next == nullptr) next = reinterpret_cast<void*>(system_dlsym());
    __atomic_store_n(&known, next, __ATOMIC_RELAXED);
  }
  return reinterpret_cast<Dlsym>(next);
}

SLUICE_BEFORE_SANITIZERS bool is_mpi_name(const char* name) {
  if (name[0] == 'P') ++name;
  return name[0] == 'M' && name[1] == 'P' && name[2] == 'I' && name[name[3] == 'X' ? 4 : 3] == '_';
}

void* succeed_with(void* function, const char* /*name*/) {
  dlerror();
  return function;
}

// RTLD_NEXT counts from the return address, so this must not end in a jump.
void* look_behind_sluice(void* /*handle*/, const char* name) {
  void* volatile const found = system_dlsym()(RTLD_NEXT, name);
  return found;
}

}  // namespace

// Each of the three ABIs returns this in two registers.
struct Route {
  Dlsym function;
  void* first_argument;
};

extern "C" [[gnu::used, gnu::visibility("hidden")]] SLUICE_BEFORE_SANITIZERS Route
route_dlsym(void* handle, const char* name, const void* caller) {
  const bool is_mpi = is_mpi_name(name);
  const bool is_library = handle != RTLD_NEXT && handle != RTLD_DEFAULT;
  const bool uses_mpi = __atomic_load_n(&mpi_or_stub_is_loaded, __ATOMIC_RELAXED);
  // A walk of the loader's list takes a lock that fork() leaves held, so it waits for an MPI.
  if (is_mpi || (is_library && brings_mpi_or_stub(handle, next_dlsym())) ||
      (handle == RTLD_DEFAULT && uses_mpi)) {
    correct_new_objects();
  }
  if (void* const function = is_mpi ? corrected_lookup(caller, handle, name) : nullptr) {
    return {succeed_with, function};
  }
  if (is_mpi && must_hide(caller, handle, name)) return {look_behind_sluice, handle};
  return {next_dlsym(), handle};
}

}  // namespace sluice::front
