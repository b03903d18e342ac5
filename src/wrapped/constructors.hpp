// The constructors of datatypes, whose ints may have wrapped in the program or may wrap in the MPI.
#pragma once

#include <climits>

#include "datatype/large_types.hpp"
#include "datatype/stand_in.hpp"

namespace sluice::local {

bool lacks_array(const auto& call) {
  bool lacks = false;
  if constexpr (requires { call.blocks; }) lacks |= call.blocks.is_null();
  if constexpr (requires { call.displacements; }) lacks |= call.displacements.is_null();
  if constexpr (requires { call.offsets; }) lacks |= call.offsets.is_null();
  if constexpr (requires { call.types; }) lacks |= call.types == nullptr;
  if constexpr (requires { call.starts; })
    lacks |= call.subsizes.is_null() || call.starts.is_null();
  if constexpr (requires { call.grid; })
    lacks |= !call.distributions || !call.arguments || !call.grid;
  if constexpr (requires { call.sizes; }) {
    return (lacks || call.sizes.is_null()) && call.dimensions != 0;
  } else {
    return lacks && call.length != 0;
  }
}

// Whether no count is negative, and the type's size fits an int.
bool is_modest(const auto& call) {
  if (lacks_array(call)) return false;
  if constexpr (requires { call.starts; }) {
    for (int i = 0; i < call.dimensions; ++i) {
      if ((call.subsizes[i] | call.starts[i]) < 0) return false;
    }
  }
  if constexpr (requires { call.sizes; }) {
    return bytes_of(volume_of(call.sizes, call.dimensions), call.old) <= INT_MAX;
  } else {
    return call.length >= 0 && true_size(call) <= INT_MAX;
  }
}

template <class Args>
int construct(Call<Args> call);

}  // namespace sluice::local
