// What Sluice knows about a window. Nearly all of it concerns GPU memory.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "comm/communicator.hpp"
#include "gpu/stage.hpp"
#include "rma/mirror.hpp"

namespace sluice::rma {

// A stand-in for an origin buffer, which the MPI may use until the operation is complete.
struct StagedOrigin {
  int target;
  gpu::Stage stage;
  bool is_result;
};

using StagedOrigins = std::list<StagedOrigin>;

// Call these with the Lock, unless they say otherwise.
class Window : Immovable {
 public:
  // For the windows whose memory the program provides. The others need no communicator.
  void set_group(std::shared_ptr<Communicator> communicator);
  ~Window();

  [[nodiscard]] Channel& channel() const { return *communicator_->channel; }
  [[nodiscard]] bool ends_with(Lifetime lifetime) const {
    return communicator_ && channel().lifetime == lifetime;
  }

  // Costs a posted receive for each rank, so it is for windows that may have device memory.
  void listen() const;

  // Tells every rank about a mirror of this one's.
  const Mirror& add_mirror(Count device, Count size);
  void remove_mirror(const Mirror& mirror);

  // Tells every rank that the mirrors are ready for the epoch that the last fence opened.
  void announce_fence();

  // Tells every rank about device memory of this one's that the MPI serves in all but accumulates.
  void bar_accumulates(Count address, Count size);
  void lift_bar(Count address);

  // Takes in what another rank tells.
  static void hear(Channel& channel, const Letter& letter, int sender);

  // Whether every rank has heard all that this one has told of its memory.
  [[nodiscard]] bool is_heard() const;

  // In a dynamic window, the one that holds an address; in any other, the rank's only one.
  [[nodiscard]] std::optional<Region> mirror_at(int rank, Count address) const;
  [[nodiscard]] bool has_mirrors_at(int rank) const;
  [[nodiscard]] bool is_ready(int rank) const;

  [[nodiscard]] bool bars_accumulates(int rank, Count address) const;

  // Those for one target, or for MPI_ANY_SOURCE all.
  StagedOrigins take_staged(int target);

  Count unit = 0;  // Of displacements, if it is the same on every rank.

  // Every rank's, if any is above 2 GiB and the job reads negative displacements as unsigned.
  struct Extent {
    Count size;
    Count unit;
  };
  std::vector<Extent> extents;

  bool is_dynamic = false;
  bool has_device_memory = false;  // On any rank.
  std::uint64_t fences = 0;
  int locks = 0;
  std::list<Mirror> mirrors;
  StagedOrigins staged;

 private:
  enum class News { added, removed, barred, lifted, fenced, heard };
  struct Exposure;
  struct RemoteState;

  void tell_all(News news, const Region& region);
  [[nodiscard]] RemoteState& remote_state() const;
  [[nodiscard]] std::optional<Region> region_at(const std::vector<Region>& regions,
                                                Count address) const;

  std::shared_ptr<Communicator> communicator_;
  Key key_ = 0;
  std::vector<Count> own_bars_;
};

// Makes the record if there is none.
Window& window_of(MPI_Win handle);
void remember_window(MPI_Win handle, std::unique_ptr<Window> window);
std::unique_ptr<Window> forget_window(MPI_Win handle);
void forget_windows(Lifetime lifetime);

// Throws if the MPI would crash on an accumulate to this address. Call without the Lock.
void require_accumulates(MPI_Win handle, int rank, Count address);

// Whether a CUDA-aware MPI can be trusted with a device buffer in a Put or Get at this address: not
// if it has refused the window, nor Open MPI unless it has shown that it can. Call without the
// Lock.
bool takes_device_origins(MPI_Win handle, int rank, Count address);

// Makes a call that completes, at the origin, what was issued to one target or to MPI_ANY_SOURCE,
// and then stores the staged results. Call without the Lock.
void complete_operations(MPI_Win handle, int target, const std::function<int()>& real_call);

}  // namespace sluice::rma
