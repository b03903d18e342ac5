#include "datatype/stand_in.hpp"

#include <array>

#include "datatype/decode.hpp"
#include "mpi/failure.hpp"

namespace sluice::local {
namespace {

// Where the empty block lies: a place that no program would name.
constexpr MPI_Aint kStandInMark = 0x534c55494345;

bool is_struct_of_two_ints(MPI_Datatype type) {
  int combiner = MPI_COMBINER_NAMED;
  if (real::Type_get_envelope_c != nullptr) {
    std::array<MPI_Count, 4> lengths{};
    auto& [integers, addresses, large_counts, types] = lengths;
    pass_on(
        real::Type_get_envelope_c(type, &integers, &addresses, &large_counts, &types, &combiner));
    return combiner == MPI_COMBINER_STRUCT && types == 2 && large_counts == 0;
  }
  std::array<int, 3> lengths{};
  auto& [integers, addresses, types] = lengths;
  pass_on(real::Type_get_envelope(type, &integers, &addresses, &types, &combiner));
  return combiner == MPI_COMBINER_STRUCT && types == 2;
}

// Calls ask() with the call's type as the program made it.
int ask_of_original(auto& call, auto ask) {
  if (!has_stand_ins || !looks_valid(call.type, MPI_DATATYPE_NULL) ||
      !is_struct_of_two_ints(call.type)) {
    return ask();
  }
  std::array<int, 3> integers{};
  std::array<MPI_Aint, 2> offsets{};
  std::array<MPI_Datatype, 2> parts{};
  check(real::Type_get_contents(call.type, 3, 2, 2, integers.data(), offsets.data(), parts.data()));
  if (integers[2] == 0 && offsets[1] == kStandInMark) call.type = parts[1];
  const int result = ask();
  for (MPI_Datatype part : parts) free_if_derived(part);
  return result;
}

}  // namespace

MPI_Datatype stand_in_for(OwnedTypes& owned, MPI_Datatype faulty, MPI_Datatype sound) {
  has_stand_ins = true;
  const std::array lengths{1, 0};
  const std::array<MPI_Aint, 2> offsets{0, kStandInMark};
  const std::array types{sound, faulty};
  return owned.make(real::Type_create_struct, 2, lengths.data(), offsets.data(), types.data());
}

int describe(Call<args::TypeEnvelope> call) {
  return ask_of_original(call, [&] { return call.forward(); });
}

int describe(Call<args::TypeContents> call) {
  return ask_of_original(call, [&] { return call.forward(); });
}

// Where the MPI lacks these, no type has large counts.

int describe(Call<args::TypeEnvelopeWide> call) {
  return ask_of_original(call, [&] {
    if (call.support == Support::native) return call.forward();
    std::array<int, 3> lengths{};
    auto& [integers, addresses, types] = lengths;
    const int result =
        real::Type_get_envelope(call.type, &integers, &addresses, &types, call.combiner);
    *call.integers = integers;
    *call.addresses = addresses;
    *call.large_counts = 0;
    *call.types = types;
    return result;
  });
}

int describe(Call<args::TypeContentsWide> call) {
  return ask_of_original(call, [&] {
    if (call.support == Support::native) return call.forward();
    return real::Type_get_contents(
        call.type, saturate<int>(call.most_integers), saturate<int>(call.most_addresses),
        saturate<int>(call.most_types), call.integers, call.addresses, call.types);
  });
}

}  // namespace sluice::local
