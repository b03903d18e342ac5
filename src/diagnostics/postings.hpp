// A call's sends, receives and collective part, in terms that other ranks can match with theirs.
#pragma once

#include <string>
#include <vector>

#include "diagnostics/signature.hpp"
#include "hang/standing.hpp"

namespace sluice {

// A communicator as all its ranks know it.
struct Membership {
  Key key = 0;             // Zero if its ranks are not all in the world.
  std::vector<int> peers;  // In the world. Empty for the world itself.
  std::string members;
  std::string remark;  // " as rank 1 of 2"

  static Membership of_world();

  // Asks the MPI, so only the thread of a call on it may.
  static Membership of(MPI_Comm comm);
};

// Without descriptions. `bytes` is what the call sends, or else has room for.
std::vector<hang::Posting> postings_of(const RecordedCall& call, const Membership& comm,
                                       Count bytes);

}  // namespace sluice
