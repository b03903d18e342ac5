// A probe relies on the order of markers, so the hint that lets messages overtake is kept from the
// MPI, which is free to ignore it in any case.
#pragma once

#include "base/lifetime.hpp"
#include "mpi/call.hpp"

namespace sluice::lifecycle {

// Replaces the hints by a copy that keeps the order, if they do not.
class OrderedHints : Immovable {
 public:
  explicit OrderedHints(MPI_Info& hints);
  ~OrderedHints();

 private:
  MPI_Info copy_ = MPI_INFO_NULL;
};

template <class Args>
int forward_in_order(Call<Args> call) {
  if constexpr (requires { requires std::is_same_v<decltype(call.hints), MPI_Info>; }) {
    const OrderedHints ordered(call.hints);
    return call.forward();
  } else {
    return call.forward();
  }
}

}  // namespace sluice::lifecycle
