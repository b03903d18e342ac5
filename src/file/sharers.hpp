// The ranks that opened a file together. The MPI gives a file no communicator that Sluice could
// use, so they talk on the channel.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "comm/communicator.hpp"
#include "file/turns.hpp"
#include "file/view.hpp"

namespace sluice::file {

struct Sums {
  Count of_lower_ranks = 0;
  Count of_all = 0;
};

class Sharers : Immovable {
 public:
  Sharers(const args::FileOpen& opened, std::shared_ptr<Channel> channel, Key context);

  // Collective, and no rank returns before all have come. Call without the Lock.
  Sums add_up(const char* call_name, Count value);

  [[nodiscard]] bool is_of_session() const { return channel_->is_of_session; }
  [[nodiscard]] bool has_offsets() const { return (mode_ & MPI_MODE_SEQUENTIAL) == 0; }
  [[nodiscard]] bool allows(bool writing) const {
    return (mode_ & (writing ? MPI_MODE_RDONLY : MPI_MODE_WRONLY)) == 0;
  }

  const Shape shape;
  const Whereabouts whereabouts;
  Turns turns;

 private:
  class Addition;

  MPI_File file_;
  int mode_;
  std::shared_ptr<Channel> channel_;
  Key context_;
  std::optional<RankMap> ranks_;
};

// From the first time that a file with sharers is put in atomic mode.
inline std::atomic<bool> small_calls_take_turns = false;

// Null at the default limit, or on a communicator that Sluice does not know.
std::shared_ptr<Sharers> sharers_of(MPI_File file);

// At Finalize, for those that the program left open.
void forget_world_files();

int open(Call<args::FileOpen> call);
int set_atomicity(Call<args::FileSetAtomicity> call);
int close(Call<args::FileClose> call);

}  // namespace sluice::file
