// A private communicator that carries the notices and chunks of all the program's communicators
// among its processes. A job has one, unless it spawns, connects or uses sessions.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "progress/scheduler.hpp"
#include "settings/limits.hpp"
#include "transfer/offers.hpp"

namespace sluice {

// The tags of a channel, within the least upper bound that the standard allows an MPI.
inline constexpr int kNoticeTag = 0;
inline constexpr int kLastStreamTag = 32766;
inline constexpr int kBridgeTag = 32767;

// What a sender has heard about one of its offers.
struct Replies {
  std::optional<Notice> answer;  // Accept or decline.
  bool asked = false;
  bool keep = false;
};

class Channel : public std::enable_shared_from_this<Channel>, Immovable {
 public:
  // For the notices that higher layers exchange.
  struct Handlers {
    void (*exposure)(Channel&, const Letter&, int sender);
    void (*write_count)(Channel&, const Notice&, int sender);
    void (*roll_call)(const Notice&, int sender);
  };

  // Takes over the communicator. All its ranks pass the same id and limits.
  Channel(MPI_Comm private_comm, Key agreed_id, const Limits& agreed_limits,
          const Handlers& handlers);
  ~Channel();

  void post(int peer, const Notice& notice);
  void reply(const Offer& offer, Notice::Kind kind);
  void decline(const Offer& offer);

  // The first rank prints the first text that it gets on each topic.
  void warn_once(Key topic, const std::string& warning);

  void post_exposure(int peer, const void* exposure, std::size_t length);

  // Handles the notices that have arrived since the last round.
  void read_inbox();

  // Whether this rank owes the others nothing.
  [[nodiscard]] bool is_quiet() const {
    return open_offers.empty() && stream_tags.empty() && unsent_ == 0;
  }

  MPI_Comm comm;
  MPI_Group group = MPI_GROUP_NULL;
  const Key id;
  const Limits limits;
  int rank = 0;
  int size = 0;
  bool is_of_session = false;

  // Whether the first rank has granted each claim of this one.
  std::unordered_map<Key, bool> verdicts;

  // As a sender.
  std::uint64_t offers_made = 0;
  std::size_t settled_backlog = 0;  // The fewest open offers since a sender last waited for them.
  std::unordered_map<std::uint64_t, Replies> open_offers;
  std::unordered_set<Key> open_marks;

  // As a receiver.
  OfferBook offers;
  std::unordered_set<int> stream_tags;
  int last_stream_tag = 0;

 private:
  Task send(int peer, Letter letter, int length);
  Task watch_inbox();
  void await_letter();
  void handle(const Letter& letter, int sender);
  void hear_from_sender(const Notice& notice);
  void hear_from_receiver(const Notice& notice);
  Task retire(Envelope envelope, std::uint64_t offer_id);

  Handlers handlers_;
  Letter letter_{};
  Pending inbox_;
  Task watcher_;
  int unsent_ = 0;
  std::unordered_set<Key> warned_topics_;
};

}  // namespace sluice
