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

  // Tells every rank about a mirror of this one's.
  const Mirror& add_mirror(Count device, Count size);
  void remove_mirror(const Mirror& mirror);

  // Tells every rank that the mirrors are ready for the epoch that the last fence opened.
  void announce_fence();

  // Whether every rank has heard of this one's mirrors, and how many this one has heard of.
  [[nodiscard]] bool is_heard() const;
  [[nodiscard]] Count mirrors_known() const;

  // In a dynamic window, the one that holds an address; in any other, the rank's only one.
  [[nodiscard]] std::optional<Region> mirror_at(int rank, Count address) const;
  [[nodiscard]] bool has_mirrors_at(int rank) const;
  [[nodiscard]] bool is_ready(int rank) const;

  // Those for one target, or for MPI_ANY_SOURCE all.
  StagedOrigins take_staged(int target);

  Count unit = 0;  // Of displacements, if it is the same on every rank.
  bool is_dynamic = false;
  bool has_device_memory = false;  // On any rank.
  std::uint64_t fences = 0;
  int locks = 0;
  std::list<Mirror> mirrors;
  StagedOrigins staged;

 private:
  enum class News { added, removed, fenced, heard };
  struct Exposure;
  struct Hearsay;

  static void hear(Channel& channel, const Letter& letter, int sender);
  void tell_all(News news, const Region& region);
  [[nodiscard]] Hearsay& hearsay() const;

  static const bool kListens;

  std::shared_ptr<Communicator> communicator_;
  Key key_ = 0;
};

// Makes the record if there is none.
Window& window_of(MPI_Win handle);
void remember_window(MPI_Win handle, std::unique_ptr<Window> window);
std::unique_ptr<Window> forget_window(MPI_Win handle);
void forget_windows();

// Makes a call that completes, at the origin, what was issued to one target or to MPI_ANY_SOURCE,
// and then stores the staged results. Call without the Lock.
void complete_operations(MPI_Win handle, int target, const std::function<int()>& real_call);

}  // namespace sluice::rma
