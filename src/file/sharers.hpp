// The ranks that opened a file together. The MPI gives a file no communicator that Sluice could
// use, so they talk on the channel.
#pragma once

#include <memory>
#include <optional>

#include "comm/communicator.hpp"

namespace sluice::file {

struct Sums {
  Count of_lower_ranks = 0;
  Count of_all = 0;
};

class Sharers : Immovable {
 public:
  Sharers(MPI_File file, Shape shape, std::shared_ptr<Channel> channel, Key context)
      : file_(file), shape_(shape), channel_(std::move(channel)), context_(context) {}

  // Collective, and no rank returns before all have come. Call without the Lock.
  Sums add_up(const char* call_name, Count value);

  [[nodiscard]] bool is_of_session() const { return channel_->is_of_session; }

 private:
  class Addition;

  MPI_File file_;
  Shape shape_;
  std::shared_ptr<Channel> channel_;
  Key context_;
  std::optional<RankMap> ranks_;
};

// Null if its ordered calls go whole: at the default limit, on a communicator that Sluice does not
// know, or on a sequential file, which has no offsets to agree on.
std::shared_ptr<Sharers> sharers_of(MPI_File file);

// At Finalize, for those that the program left open.
void forget_world_files();

int open(Call<args::FileOpen> call);
int close(Call<args::FileClose> call);

}  // namespace sluice::file
