// A private communicator that carries the transfers and notices of all the program's communicators
// among its processes. A job has one, unless it spawns, connects or uses sessions.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "gpu/foreign.hpp"
#include "progress/scheduler.hpp"
#include "settings/limits.hpp"
#include "transfer/notice.hpp"
#include "transfer/peer.hpp"

namespace sluice {

// Use it under the Lock. It has no request posted until something is wanted of it.
class Channel : public std::enable_shared_from_this<Channel>, Immovable {
 public:
  // What all its ranks have agreed.
  struct Terms {
    Key id = 0;
    Limits limits;
    int highest_tag = 0;
    bool may_have_gpus = false;
    bool has_threads = false;  // Whether any rank may make MPI calls from several at once.
    bool may_unwrap = false;   // Whether any has SLUICE_UNWRAP=all.
    bool spans_hosts = false;
  };

  // For the notices that higher layers exchange.
  struct Handlers {
    void (*exposure)(Channel&, const Letter&, int sender);
    void (*write_count)(Channel&, const Notice&, int sender);
    void (*roll_call)(const Notice&, int sender);
  };

  // Takes over the communicator.
  Channel(MPI_Comm private_comm, Lifetime its_lifetime, const Terms& terms,
          const Handlers& handlers);
  ~Channel();

  Peer& peer(int its_rank) {
    return peers_.try_emplace(its_rank, Wire{comm, rank, its_rank, limits, lifetime}).first->second;
  }
  [[nodiscard]] std::unordered_map<int, Peer>& peers() { return peers_; }

  // For requests that may be tested together with the channel's own.
  [[nodiscard]] const void* request_group() const { return &limits; }

  void post(int peer, const Notice& notice);
  void post_exposure(int peer, const void* exposure, std::size_t length);

  // From now on, rounds handle the notices of that rank.
  void listen_to(int sender);

  // Cancels its receives. It can then be destroyed without the Lock.
  void stop_reading();

  [[nodiscard]] bool is_sending() const;
  [[nodiscard]] bool is_receiving() const;

  MPI_Comm comm;
  MPI_Group group = MPI_GROUP_NULL;
  const Lifetime lifetime;
  const Key id;
  const Limits limits;
  const bool may_have_gpus;
  const bool has_threads;
  const bool may_unwrap;
  const bool spans_hosts;
  const int highest_tag;
  int rank = 0;
  int size = 0;
  bool has_truncated = false;  // Whether a receive of this rank's may have lost a head.

 private:
  Task send(int peer, Letter letter, int length);
  Task read_notices(int sender);
  void handle(const Letter& letter, int sender);

  Handlers handlers_;
  gpu::Loopback loopback_{comm, kLoopbackTag, limits.chunk(Work::transfer, true)};
  std::unordered_map<int, Peer> peers_;
  std::unordered_map<int, Task> readers_;
  int unsent_notices_ = 0;
};

}  // namespace sluice
