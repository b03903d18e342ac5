#include "wrapped/constructors.hpp"

#include <list>

#include "datatype/decode.hpp"
#include "log/log.hpp"
#include "log/say.hpp"
#include "mpi/failure.hpp"
#include "settings/limits.hpp"
#include "wrapped/repair.hpp"

namespace sluice::local {
namespace {

// Replaces arrays of a call by copies, which it keeps.
class Arrays {
 public:
  // Reads an array of counts, and copies it if any was mended.
  void mend(Repair& repair, IntArray& array, Count length) {
    bool is_sound = true;
    for (Count i = 0; i < length; ++i) is_sound = is_sound && array[i] >= 0;
    if (is_sound) return;
    std::vector<Count>& copy = wide_.emplace_back(length);
    for (Count i = 0; i < length; ++i) copy[i] = repair.count(array[i]);
    array = IntArray(copy.data());
  }

  // Returns whether all values fit an int, and the int form of the call can now take them.
  bool narrow(IntArray& array, Count length) {
    std::vector<int> values(length);
    for (Count i = 0; i < length; ++i) {
      if (!std::in_range<int>(array[i])) return false;
      values[i] = static_cast<int>(array[i]);
    }
    array = narrow_.emplace_back(std::move(values)).view();
    return true;
  }

 private:
  std::list<std::vector<Count>> wide_;
  std::list<OwnedInts> narrow_;
};

// Strides and displacements may be negative, so they stay as they are.
void mend_counts(auto& call, Repair& repair, Arrays& arrays) {
  if constexpr (requires { call.length; }) call.length = repair.count(call.length);
  if constexpr (
      requires { call.offsets; } || requires { call.displacements; }) {
    // Sluice would have to read so many entries on trust.
    if (repair.has_mended()) narrow(call.length);
  }
  if constexpr (requires { call.block; }) call.block = repair.count(call.block);
  if constexpr (requires { call.blocks; }) arrays.mend(repair, call.blocks, call.length);
  if constexpr (requires { call.sizes; }) arrays.mend(repair, call.sizes, call.dimensions);
  if constexpr (requires { call.starts; }) {
    arrays.mend(repair, call.subsizes, call.dimensions);
    arrays.mend(repair, call.starts, call.dimensions);
  }
}

// For a _c form that the MPI lacks. What fits goes to the int form, and so decodes as it was made.
bool narrow_all(auto& call, Arrays& arrays) {
  bool fits = true;
  const auto one = [&](Count value) { fits = fits && std::in_range<int>(value); };
  const auto each = [&](IntArray& array, Count length) {
    fits = fits && arrays.narrow(array, length);
  };
  if constexpr (requires { call.length; }) one(call.length);
  if constexpr (requires { call.block; }) one(call.block);
  if constexpr (requires { call.stride; }) one(call.stride);
  if constexpr (requires { call.blocks; }) each(call.blocks, call.length);
  if constexpr (requires { call.displacements; }) each(call.displacements, call.length);
  if constexpr (requires { call.sizes; }) each(call.sizes, call.dimensions);
  if constexpr (requires { call.starts; }) {
    each(call.subsizes, call.dimensions);
    each(call.starts, call.dimensions);
  }
  return fits;
}

std::string wrong_size(Count size, Count meant) {
  return text("the MPI gives this datatype a size of ", size, " bytes, but it has ", meant, ".");
}

MPI_Datatype hand_over(OwnedTypes& owned, MPI_Datatype type, Count meant) {
  if (size_of(type) == meant) return owned.release(type);
  throw Failure{MPI_ERR_TYPE,
                wrong_size(size_of(type), meant) +
                    " Sluice cannot build it otherwise. Use a smaller type and a larger count."};
}

template <class Args>
void replace_if_faulty(const Call<Args>& call) {
  const Count size = size_of(*call.made);
  const Count meant = true_size(static_cast<const Args&>(call));
  if (size == meant || meant == kHuge) return;
  tally(call.name, {.repaired = 1});
  if (only_checks) {
    return say_once(call.name, "size",
                    wrong_size(size, meant) + " Without SLUICE_CHECK, Sluice would rebuild it.",
                    Detail::call_site);
  }
  if (settings().log) say(text(call.name, ": rebuilt, because ", wrong_size(size, meant)));
  OwnedTypes owned;
  MPI_Datatype faulty = owned.make([&](MPI_Datatype* taken) {
    *taken = std::exchange(*call.made, MPI_DATATYPE_NULL);
    return MPI_SUCCESS;
  });
  *call.made = hand_over(owned, stand_in_for(owned, faulty, build(owned, call)), meant);
}

}  // namespace

template <class Args>
int construct(Call<Args> call) {
  require(!lacks_array(call), MPI_ERR_ARG);
  if constexpr (requires { call.dimensions; }) require(call.dimensions >= 0, MPI_ERR_ARG);
  Repair repair(call);
  Arrays arrays;
  mend_counts(call, repair, arrays);
  if (!repair.has_mended() && (call.support == Support::native || narrow_all(call, arrays))) {
    pass_on(unswallowed([&] { return call.forward(); }));
    replace_if_faulty(call);
    return MPI_SUCCESS;
  }
  if constexpr (requires { call.old; })
    require(looks_valid(call.old, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
  OwnedTypes owned;
  MPI_Datatype type = build(owned, call);
  *call.made = hand_over(owned, type, true_size(static_cast<const Args&>(call)));
  if (repair.has_mended()) Repair::doubt_large_types();
  repair.approve();
  return MPI_SUCCESS;
}

template int construct(Call<args::TypeContiguous>);
template int construct(Call<args::TypeVector>);
template int construct(Call<args::TypeHvector>);
template int construct(Call<args::TypeIndexed>);
template int construct(Call<args::TypeHindexed>);
template int construct(Call<args::TypeIndexedBlock>);
template int construct(Call<args::TypeHindexedBlock>);
template int construct(Call<args::TypeStruct>);
template int construct(Call<args::TypeSubarray>);
template int construct(Call<args::TypeDarray>);

}  // namespace sluice::local
