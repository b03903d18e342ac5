// What Sluice knows about each of the program's communicators.
#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <unordered_map>

#include "datatype/size.hpp"
#include "mpi/shape.hpp"
#include "transfer/channel.hpp"

namespace sluice {

// Translates the ranks of a group to those of a channel, each when it is first needed.
class RankMap : Immovable {
 public:
  RankMap(MPI_Group owned_group, const Channel& channel)
      : group_(owned_group), channel_group_(channel.group) {}
  ~RankMap();

  int operator[](int rank);

 private:
  MPI_Group group_;
  MPI_Group channel_group_;
  std::unordered_map<int, int> known_;
};

// Its members are for use under the Lock, or by the one thread that is in a collective call on it.
class Communicator : Immovable {
 public:
  Communicator(MPI_Comm user_handle, std::shared_ptr<Channel> its_channel, Key its_key)
      : handle(user_handle), channel(std::move(its_channel)), key(its_key) {}

  // Asks the MPI for the shape and the groups, which most communicators never need.
  void open();

  // Ranks on the channel.
  int peer(int rank) { return (remote_ ? *remote_ : *local_)[rank]; }
  int member(int rank) { return (*local_)[rank]; }

  [[nodiscard]] const Limits& limits() const { return channel->limits; }

  // For a new communicator or persistent collective. Siblings from one split share a key, which
  // is harmless: they share no process.
  Key next_key() { return mix(key, ++keys_made_); }

  // The same where only some of the ranks take part, which know each other by `subset`.
  Key next_key_among(Key subset) { return mix(mix(key, subset), ++keys_made_among_[subset]); }

  MPI_Comm handle;
  const std::shared_ptr<Channel> channel;
  const Key key;
  Shape shape;

  int open_sends = 0;
  Count paced_calls = 0;
  std::atomic<bool> is_freed_by_program = false;
  std::weak_ptr<Signal> last_schedule;  // Raised when that ends.
  // By whether this rank sends, the peer and the tag.
  std::map<std::tuple<bool, int, int>, std::uint64_t> partitioned_pairs;

 private:
  std::uint64_t keys_made_ = 0;
  std::unordered_map<Key, std::uint64_t> keys_made_among_;
  std::optional<RankMap> local_;
  std::optional<RankMap> remote_;
};

void remember(MPI_Comm handle, std::shared_ptr<Channel> channel, Key key);

// These return null for a communicator that Sluice did not see being made.
std::shared_ptr<Communicator> recall(MPI_Comm handle);
std::shared_ptr<Communicator> forget(MPI_Comm handle);

// Those that the program has not freed by the end.
void forget_communicators(Lifetime lifetime);

// Opened. Throws Unsplittable if it is unknown, after a warning if that leaves a large call whole.
std::shared_ptr<Communicator> communicator_for(const char* call, MPI_Comm handle, bool is_large);

}  // namespace sluice
