// Sizes and offsets that wrapped in the program, and counts that do not fit the int it asks for.
#pragma once

#include "mpi/call.hpp"

namespace sluice {

// It is never repaired: a file gives no way to check a guess, and a wrong one would ruin it.
void explain_negative_offset(const CallInfo& call, Count offset);

// For a call with a negative argument. Returns whether that is a place in a file.
bool explain_if_offset(const auto& call) {
  if constexpr (requires { call.whence; }) {
    if (call.whence == MPI_SEEK_SET) explain_negative_offset(call, call.offset);
  } else if constexpr (requires { call.filetype; }) {
    if (call.displacement != MPI_DISPLACEMENT_CURRENT)
      explain_negative_offset(call, call.displacement);
  } else if constexpr (requires { call.file, call.offset; }) {
    explain_negative_offset(call, call.offset);
  } else if constexpr (requires { call.file, call.size; }) {
    explain_negative_offset(call, call.size);
  }
  return requires { call.file; };
}

namespace local {

// Each returns the size that was meant: of memory that the MPI provides, or that the program does.
Count size_to_allocate(const CallInfo& call, Count given);
Count size_at(const CallInfo& call, const void* start, Count given, const char* name);

int allocate(Call<args::AllocMem> call);
int attach_buffer(Call<args::BufferAttach> call);
int detach_buffer(Call<args::BufferDetach> call);
int detach_buffer(Call<args::BufferDetachWide> call);

inline bool gave_undefined(const args::GetCount& call) {
  return call.number != nullptr && *call.number == MPI_UNDEFINED;
}

int count(Call<args::GetCount> call);
int elements(Call<args::GetCount> call);

}  // namespace local
}  // namespace sluice
