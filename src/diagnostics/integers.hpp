// Reads from a call's arguments, for the report's forecast, the integers that grow with the
// problem. It reads only those that count on this rank, since the others may hold anything.
#pragma once

#include <cstdlib>
#include <string_view>

#include "log/forecast.hpp"
#include "triage/buffers.hpp"
#include "triage/decision.hpp"
#include "wrapped/constructors.hpp"

namespace sluice {

class IntegerReader {
 public:
  template <class Args>
  static Integers read(const Call<Args>& call) {
    IntegerReader reader;
    // Who calls a large-count form has 64 bits already.
    if (!std::string_view(call.name).ends_with("_c")) reader.read_any(call);
    return reader.found_;
  }

 private:
  template <class Args>
  void read_any(const Call<Args>& call) {
    if constexpr (kIsOneOf<Args, args::Sendrecv>) {
      count(call.dest != MPI_PROC_NULL ? call.sendcount : 0);
      count(call.source != MPI_PROC_NULL ? call.recvcount : 0);
    } else if constexpr (requires { call.sendtype; }) {
      read_pieces(call);
    } else if constexpr (kIsOneOf<Args, args::ReduceScatter, args::ReduceScatterBlock>) {
      counts(receive_counts(call), Shape::of(call.comm).size);
    } else if constexpr (requires { call.target_disp; }) {
      read_one_sided(call);
    } else if constexpr (
        requires { call.old, call.length; } || requires { call.old, call.dimensions; } ||
        kIsOneOf<Args, args::TypeStruct>) {
      read_type(call);
    } else if constexpr (kIsOneOf<Args, args::Pack, args::Unpack>) {
      count(std::max(call.length, call.room));
    } else if constexpr (kIsOneOf<Args, args::Mrecv>) {
      count(call.room);
    } else if constexpr (kIsOneOf<Args, args::WinCreate, args::WinAllocate, args::WinAttach,
                                  args::FileSetSize>) {
      wide(call.size);
    } else if constexpr (kIsOneOf<Args, args::FileSetView>) {
      wide(call.displacement);
    } else if constexpr (requires { call.count, call.root; }) {
      count(call.root != MPI_PROC_NULL ? call.count : 0);
    } else if constexpr (requires { call.count; }) {
      count(call.count);
    }
    if constexpr (requires { call.file, call.offset; }) wide(call.offset);
  }

  template <class Args>
  void read_pieces(const Call<Args>& call) {
    const auto [in, out] = entries_of<Args>(call);
    if (call.sendbuf != MPI_IN_PLACE) {
      counts(send_counts(call), out);
      if constexpr (requires { call.sdispls; })
        displacements(call.sdispls, call.sendcounts, out, place_in<Args>());
    }
    if (call.recvbuf != MPI_IN_PLACE) {
      counts(receive_counts(call), in);
      if constexpr (requires { call.rdispls; })
        displacements(call.rdispls, call.recvcounts, in, place_in<Args>());
    }
  }

  void read_one_sided(const auto& call) {
    if (call.target == MPI_PROC_NULL || !looks_valid(call.win, MPI_WIN_NULL)) return;
    if constexpr (requires { call.count; }) count(std::max(call.count, call.target_count));
    // In a dynamic window it is an address, which does not grow.
    int* flavor = nullptr;
    int is_known = 0;
    real::Win_get_attr(call.win, MPI_WIN_CREATE_FLAVOR, &flavor, &is_known);
    if (is_known != 0 && *flavor != MPI_WIN_FLAVOR_DYNAMIC) wide(call.target_disp);
  }

  // Displacements in bytes are left out: they are often addresses.
  void read_type(const auto& call) {
    if (local::lacks_array(call)) return;
    if constexpr (requires { call.sizes; }) counts(call.sizes, call.dimensions);
    if constexpr (requires { call.length; }) count(call.length);
    if constexpr (requires { call.block; }) count(call.block);
    if constexpr (requires { call.blocks; }) counts(call.blocks, call.length);
    if constexpr (requires { call.stride; })
      Integers::raise(found_.displacement, std::abs(call.stride));
    if constexpr (requires { call.displacements; }) {
      for (Count i = 0; i < call.length; ++i)
        Integers::raise(found_.displacement, std::abs(call.displacements[i]));
    }
  }

  template <class Args>
  Integers::Value& place_in() {
    return kIsOneOf<Args, args::NeighborAlltoallw> ? found_.wide : found_.displacement;
  }

  void count(Count value) { Integers::raise(found_.count, value); }
  void wide(Count value) { Integers::raise(found_.wide, value); }
  void counts(Count value, Count entries) { count(entries > 0 ? value : 0); }

  void counts(const IntArray& values, Count entries) {
    for (Count i = 0; i < entries && !values.is_null(); ++i) count(values[i]);
  }

  // That of an empty piece may hold anything.
  static void displacements(const IntArray& values, const IntArray& counts, int entries,
                            Integers::Value& largest) {
    for (int i = 0; i < entries && !values.is_null() && !counts.is_null(); ++i) {
      if (counts[i] > 0) Integers::raise(largest, std::abs(values[i]));
    }
  }

  Integers found_;
};

}  // namespace sluice
