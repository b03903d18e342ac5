// Random datatypes. Two layouts of the same number of the same leaves have the same type signature,
// so one can be sent and the other received.
#pragma once

#include <memory>

#include "bugs.h"
#include "call.h"

// Shares a datatype, and frees it with the last copy unless it is predefined.
class Type {
 public:
  Type(MPI_Datatype type = MPI_DATATYPE_NULL);
  static Type made_by(const std::string& constructor, const Arguments& arguments);

  [[nodiscard]] MPI_Datatype handle() const { return *handle_; }

  Count size = 0;
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;

 private:
  std::shared_ptr<MPI_Datatype> handle_;
};

struct Layout {
  Count count = 0;
  Type type;
  Type twin;  // An equal type for checking the data, so that a test can free `type` early.

  [[nodiscard]] Count bytes() const { return count * twin.size; }
  [[nodiscard]] Layout times(Count factor) const { return {count * factor, type, twin}; }
};

inline Layout plain(Count count, const Type& leaf = MPI_BYTE) { return {count, leaf, leaf}; }

// A basic type or, with `pairs`, also a pair with a hole in it or a struct.
Type random_leaf(Random& random, bool pairs = true);

// A layout spans at most this many times as much memory as its leaves would side by side.
inline constexpr Count kMostSpread = 12;

enum class Variety {
  wild,  // Every constructor, nested, with blocks in any order.
  tame,  // One forward vector.
  plain,
};

// The most that the bare MPI can take in a situation.
Variety variety_for(const std::string& situation);

Layout random_layout(Random& random, const Type& leaf, Count leaves,
                     Variety variety = Variety::wild);

// The same in a single element.
Layout random_element(Random& random, const Type& leaf, Count leaves, Variety variety);
