// From a layout back to arguments that the real MPI takes.
#pragma once

#include <atomic>
#include <vector>

#include "base/lifetime.hpp"
#include "datatype/layout.hpp"
#include "real.hpp"

namespace sluice {

// Datatypes that are freed together. The MPI keeps them alive while a call uses them.
class OwnedTypes : Immovable {
 public:
  OwnedTypes() = default;
  ~OwnedTypes() {
    if (!types_.empty()) free_all();
  }

  // Calls one of the MPI's constructors.
  template <class Constructor, class... Arguments>
  MPI_Datatype make(Constructor constructor, Arguments... arguments) {
    MPI_Datatype made = MPI_DATATYPE_NULL;
    return keep(constructor(arguments..., &made), made);
  }

  // A run of as many bytes as the type has, or one byte if types are short. Open MPI's collectives
  // go by the number and size of items, so a rank that packs its data must not change those.
  MPI_Datatype packed_item(MPI_Datatype type);

  // Hands one over to the program.
  MPI_Datatype release(MPI_Datatype type);

  [[nodiscard]] bool is_empty() const { return types_.empty(); }

  // Whether this MPI is in danger from those of all owners together.
  static bool are_too_many();

  // Whether to pack this many bytes rather than make one more type for them.
  static bool are_too_many_for(Count bytes) { return bytes <= 8 * kMiB && are_too_many(); }

 private:
  void free_all();
  MPI_Datatype keep(int result, const MPI_Datatype& made);

  static inline std::atomic<std::size_t> alive_ = 0;

  std::vector<MPI_Datatype> types_;
};

// Contiguous data is a pointer and a count; anything else is one item of a derived type. Keep it
// until its call is complete, so that its types are counted for as long as they exist.
class View {
 public:
  // The target of an RMA call has no pointer to move, so its offset goes into the type.
  enum class Origin { pointer, zero };

  explicit View(const Block& block, Origin origin = Origin::pointer);

  // Keeps the data where it is, but gives the type an extent by which it counts as strided.
  void pose_as_strided();

  [[nodiscard]] bool is_derived() const { return !owned_.is_empty(); }

  void* buffer = nullptr;
  int count = 0;
  MPI_Datatype type = MPI_BYTE;

 private:
  OwnedTypes owned_;
};

}  // namespace sluice
