// MPI's types and constants, for the ABI of this back end. Its functions are in real.hpp.
#pragma once

#include <type_traits>

#ifdef SLUICE_STANDARD_ABI
#include "mpi/standard_abi.hpp"
#else
#include <mpi.h>
#endif

// Headers older than MPI 4 lack it.
using MPI_User_function_c = void(void*, void*, MPI_Count*, MPI_Datatype*);

namespace sluice {

// MPICH 5's callbacks with a state, which its Fortran bindings use.
using OpWithState = void(void*, void*, MPI_Count, MPI_Datatype, void*);
using HandlerWithState = void(MPI_Comm, int, void*);

// Whether the MPI may be asked about a handle. One that is plainly bad is for the program's own
// call to report: a question would run the error handler a second time, and that of the world.
template <class Handle>
bool looks_valid(Handle handle, Handle null) {
  if constexpr (std::is_integral_v<Handle>) {
    // MPICH's name their kind of object, and their storage unless they are null.
    constexpr unsigned kObjectBits = 0x3c000000;
    const auto bits = static_cast<unsigned>(handle);
    return bits >> 30 != 0 && (bits & kObjectBits) == (null & kObjectBits);
  } else {
    return handle != null && handle != nullptr;
  }
}

}  // namespace sluice

#ifdef OPEN_MPI
#include <algorithm>
#include <array>
#include <cstddef>

#include "base/link.hpp"

// Open MPI's predefined handles are the addresses of globals, which may lie outside the global
// scope and in a library of any name. So they are looked up when the back end loads, and no
// static initialiser may use one.
namespace sluice {

template <std::size_t Length>
struct SymbolName {
  // NOLINTNEXTLINE(google-explicit-constructor,modernize-avoid-c-arrays): takes a literal.
  constexpr SymbolName(const char (&name)[Length]) { std::copy_n(name, Length, text.begin()); }
  std::array<char, Length> text{};
};

template <SymbolName Name>
inline void* const predefined = sluice_mpi_object(Name.text.data());

}  // namespace sluice

#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) (static_cast<type>(::sluice::predefined<#global>))
#endif
