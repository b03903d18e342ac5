// The ranks that opened a file together, as a tree on the channel: the MPI gives a file no
// communicator that Sluice could use.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "comm/communicator.hpp"
#include "mpi/failure.hpp"

namespace sluice::file {

struct Sums {
  Count of_lower_ranks = 0;
  Count of_all = 0;
};

class RankTree {
 public:
  // Under the Lock.
  RankTree(Communicator& opened_on, Key its_context);

  // Collective, and no rank returns before all have come. Call without the Lock.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it also serves as a barrier.
  Sums add_up(const char* call_name, Count value) const;

  // The same as a task. Those with different keys can overlap.
  Task add(Key key, Count value, Sums& sums, Failure& outcome) const;

  // Ranks on the channel.
  [[nodiscard]] std::vector<int> neighbours() const;

  std::shared_ptr<Channel> channel;
  Key context;
  Shape shape;

 private:
  std::optional<int> parent_;
  std::vector<int> children_;
};

}  // namespace sluice::file
