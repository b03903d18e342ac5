// Draws who sends what to whom.
#include <algorithm>
#include <map>

#include "program.h"

namespace {

constexpr int kNearLimit = 140;
constexpr int kTagsOfStream = 400;
constexpr int kMostBytes = 24 << 20;
constexpr int kMostDerivedTypes = 60;  // MPICH 4.0 goes wrong once 500 are alive together.
constexpr int kFewMessages = 24;

class Drawer {
 public:
  Drawer(Episode& episode, const Rules& rules, Dice& dice)
      : episode_(episode), rules_(rules), dice_(dice) {}

  void draw() {
    for (int left = dice_.among({1, 2, 4, 8}); left > 0; --left) {
      leaf_ = dice_.among({1, 1, 1, 1, 4, 8});
      truncation_ = rules_.allow("truncation") ? dice_.among({0, 0, 0, 5, 30, 95}) : 0;
      is_marathon_ = chance(15, "crowds");
      if (is_marathon_ && rules_.allow("truncation")) truncation_ = dice_.among({0, 10, 50, 90});
      const int kind = dice_.below(10);
      if (kind == 0) {
        draw_ring();
      } else if (kind == 1) {
        draw_vain_receives();
      } else {
        draw_stream(kind < 5);
      }
    }
    if (!rules_.allow("claimed-send-cancel")) drop_matched_probes_of_cancelled_sends();
    for (Operation& operation : episode_.operations) {
      if (operation.shape.block >= operation.shape.bytes && !rules_.allow("single-block")) {
        operation.shape.block = 0;
      }
      if (operation.is_send || !operation.may_truncate) continue;
      if (operation.shape.bytes == 0 && !rules_.allow("empty-truncation")) {
        operation.shape.bytes = operation.shape.leaf;
      }
      if (!rules_.allow("strided-truncation")) operation.shape.block = 0;
      if (operation.probe >= kMprobe && !rules_.allow("matched-truncation")) {
        operation.probe = kNoProbe;
      }
      if (operation.partner != kNone && !rules_.allow("any-source-truncation")) {
        operation.peer = episode_.operations[operation.partner].actor.rank;
      }
      if (operation.form == kPersistent && !rules_.allow("persistent-truncation")) {
        operation.form = kNonblocking;
      }
    }
  }

 private:
  enum Use { kUnused, kShared, kExclusive };

  bool chance(int percent, const char* feature) {
    return dice_.percent(percent) && rules_.allow(feature);
  }

  void drop_matched_probes_of_cancelled_sends() {
    const auto is_cancelled = [&](int send) { return episode_.operations[send].cancels > 0; };
    for (const Stream& stream : episode_.streams) {
      if (std::ranges::none_of(stream.sends, is_cancelled)) continue;
      for (const int id : stream.receives) {
        Operation& receive = episode_.operations[id];
        if (receive.probe >= kMprobe) receive.probe = kNoProbe;
      }
    }
  }

  [[nodiscard]] int whole(int bytes) const { return std::max(0, bytes) / leaf_ * leaf_; }

  int near_limit() {
    return rules_.limit + dice_.between(-kNearLimit, dice_.among({2, kNearLimit}));
  }

  int draw_length() {
    const int limit = rules_.limit;
    if (is_marathon_)
      return whole(dice_.among(
          {limit - kNearLimit + dice_.below(20), near_limit(), limit + dice_.below(limit)}));
    const int kind = bytes_ > kMostBytes ? 0 : dice_.below(20);
    if (kind < 2) return whole(dice_.below(17));
    if (kind < 4) return whole(dice_.below(limit));
    if (kind < 10) return whole(near_limit());
    if (kind < 13) return whole(limit * dice_.between(2, 5) + dice_.between(-kNearLimit, 2));
    if (kind < 19) return whole(dice_.between(limit, 8 * limit));
    return whole(dice_.between(limit, std::max(limit, std::min(600 * limit, 4 << 20))));
  }

  int draw_room(int length, bool truncates) {
    if (truncates && length > 16 && is_marathon_ && dice_.percent(80)) return 8;
    if (truncates && length > 0) {
      const int room = dice_.among({dice_.below(17), dice_.below(rules_.limit), near_limit(),
                                    near_limit(), dice_.below(length), length - 1});
      return whole(room < length ? room : dice_.below(length));
    }
    return whole(dice_.among({length, length, length + dice_.below(kNearLimit),
                              std::max(length, near_limit()), length + 3 * rules_.limit}));
  }

  Shape draw_shape(int bytes) {
    Shape shape{bytes, leaf_};
    if (chance(25, "strided") && bytes > 0 && derived_types_ < kMostDerivedTypes) {
      shape.block = leaf_ * dice_.among({1, 3, 16, 61, 1 + dice_.below(2 * rules_.limit / leaf_)});
      shape.gap = leaf_ * dice_.between(0, 3);
    }
    return shape;
  }

  Form draw_form() {
    if (chance(20, "persistent")) return kPersistent;
    return dice_.among({kBlocking, kNonblocking});
  }

  Operation draw_send(int length) {
    Operation send{.is_send = true, .actor = {}, .shape = draw_shape(length), .form = draw_form()};
    send.mode = dice_.among({kStandard, kStandard, kStandard, kSynchronous, kBuffered, kReady});
    if (send.mode == kBuffered && send.form == kPersistent && !rules_.allow("persistent-bsend")) {
      send.form = kNonblocking;
    }
    if (chance(8, "send-cancel") && send.mode <= kSynchronous) {
      send.form = send.form == kBlocking ? kNonblocking : send.form;
      send.cancels = dice_.among({1, 1, 2, 63, 64, 65});
      if (send.mode == kStandard && !rules_.allow("strided-send-cancel")) send.shape.block = 0;
    }
    return send;
  }

  Operation draw_receive(int room, const Stream& stream) {
    Operation receive{.actor = {}, .shape = draw_shape(room), .form = draw_form()};
    if (chance(15, "matched-probe") && receive.form != kPersistent) {
      receive.probe = dice_.among({kMprobe, kImprobe});
    } else if (chance(15, "probe") && stream.is_ordered) {
      receive.probe = dice_.among({kProbe, kIprobe});
    } else if (chance(10, "receive-cancel") && receive.form != kBlocking) {
      receive.cancels = dice_.between(1, 3);
    }
    return receive;
  }

  void add(Operation operation) {
    Stream& stream = episode_.streams.back();
    operation.stream = static_cast<int>(episode_.streams.size()) - 1;
    if (operation.shape.block != 0 && ++derived_types_ > kMostDerivedTypes) {
      operation.shape = {operation.shape.bytes, leaf_};
    }
    bytes_ += operation.shape.bytes;
    messages_ += operation.is_send ? 1 : 0;
    (operation.is_send ? stream.sends : stream.receives)
        .push_back(static_cast<int>(episode_.operations.size()));
    episode_.operations.push_back(operation);
  }

  [[nodiscard]] int first_tag() const {
    return kTagsOfStream * (static_cast<int>(episode_.streams.size()) - 1);
  }

  Actor actor_on(int rank) { return {rank, dice_.below(rules_.threads)}; }

  // A receive with MPI_ANY_TAG needs its rank's end of the communicator for its stream alone.
  bool reserve(Communicator communicator, int rank, bool alone) {
    Use& use = uses_[{communicator, rank}];
    if (use == kExclusive || (alone && use == kShared)) return false;
    use = alone ? kExclusive : kShared;
    return true;
  }

  void draw_ring() {
    const auto communicator = dice_.among({kWorld, kDuplicate, kReversed});
    for (int rank = 0; rank < rules_.ranks; ++rank) {
      if (!reserve(communicator, rank, false)) return;
    }
    const int shift = dice_.below(rules_.ranks);
    if (!rules_.allow("sendrecv-truncation") || (shift == 0 && !rules_.allow("self-truncation"))) {
      truncation_ = 0;
    }
    const int thread = dice_.below(rules_.threads);
    const int common_length = dice_.percent(50) ? draw_length() : kNone;
    for (int rank = 0; rank < rules_.ranks; ++rank) {
      episode_.streams.push_back({communicator, false, true, true, {}, {}});
      const int length = common_length == kNone ? draw_length() : common_length;
      const int room =
          common_length == kNone ? draw_room(length, dice_.percent(truncation_)) : length;
      const int to = (rank + shift) % rules_.ranks;
      const int send = static_cast<int>(episode_.operations.size());
      add({true, 0, {rank, thread}, to, first_tag(), draw_shape(length), kBlocking});
      add({false, 0, {to, thread}, rank, first_tag(), draw_shape(room), kBlocking});
      pair(send, send + 1);
    }
  }

  void draw_vain_receives() {
    const auto communicator = dice_.among({kWorld, kDuplicate, kReversed});
    const Actor actor = actor_on(dice_.below(rules_.ranks));
    if (!rules_.allow("receive-cancel") || !reserve(communicator, actor.rank, false)) return;
    episode_.streams.push_back({communicator, false, true, false, {}, {}});
    for (int left = dice_.between(1, 4); left > 0; --left) {
      const int source = chance(30, "any-source") ? kAny : dice_.below(rules_.ranks);
      const Form form = draw_form() == kPersistent ? kPersistent : kNonblocking;
      add({false, 0, actor, source, first_tag(), draw_shape(draw_length()), form});
    }
  }

  void pair(int send, int receive) {
    Operation& from = episode_.operations[send];
    Operation& to = episode_.operations[receive];
    from.partner = receive;
    to.partner = send;
    from.may_truncate = to.may_truncate = from.shape.bytes > to.shape.bytes;
  }

  // What the operations of one stream have in common.
  struct Plan {
    Actor sender, receiver;
    int count = 1;
    int tags = 1;
    bool any_tag = false;
    bool many_senders = false;
    bool many_threads = false;
    int sameness = 0;  // The chance that an operation is like the one before.
  };

  void draw_stream(bool is_pool) {
    Plan plan;
    plan.receiver = actor_on(dice_.below(rules_.ranks));
    const int distance = dice_.percent(5) ? 0 : dice_.between(1, rules_.ranks - 1);
    if (distance == 0 && !rules_.allow("self-truncation")) truncation_ = 0;
    plan.sender = actor_on((plan.receiver.rank + distance) % rules_.ranks);
    plan.count =
        dice_.among({1, 2, 3, 5, 8, 13, 20, dice_.between(60, 70), dice_.between(30, 300)});
    if (!rules_.allow("crowds")) plan.count = std::min(plan.count, kFewMessages - messages_);
    plan.any_tag = chance(30, "any-tag");
    plan.tags = is_pool && !plan.any_tag ? 1 : dice_.among({1, 1, 3, plan.count});
    if (is_marathon_) {
      plan.count = dice_.between(130, 400);
      plan.tags = 1;
    }
    plan.many_senders = is_pool && chance(70, "any-source");
    plan.many_threads = is_pool && rules_.threads > 1 && dice_.percent(60);
    plan.sameness = dice_.among({0, 0, 80, 98});
    const auto communicator = is_pool && chance(30, "overtaking")
                                  ? kOvertaking
                                  : dice_.among({kWorld, kDuplicate, kReversed});
    if (plan.count < 1 || !reserve(communicator, plan.receiver.rank, plan.any_tag)) return;

    const bool is_ordered = communicator != kOvertaking && !plan.many_threads;
    episode_.streams.push_back({communicator, is_pool, is_ordered, false, {}, {}});
    draw_sends(plan);
    if (is_pool) {
      draw_pooled_receives(plan);
    } else {
      draw_paired_receives(plan);
    }
  }

  void draw_sends(const Plan& plan) {
    const bool sweeps = dice_.percent(15);  // Each length is the next after the one before.
    const int start = near_limit();
    Operation send;
    for (int i = 0; i < plan.count; ++i) {
      if (i == 0 || !dice_.percent(plan.sameness) || bytes_ > kMostBytes) {
        send = draw_send(draw_length());
      }
      if (sweeps && bytes_ <= kMostBytes) send.shape.bytes = whole(start + i * leaf_);
      send.actor = plan.many_threads ? actor_on(plan.sender.rank) : plan.sender;
      if (plan.many_senders) {
        send.actor.rank = (plan.receiver.rank + dice_.between(1, rules_.ranks - 1)) % rules_.ranks;
      }
      send.peer = plan.receiver.rank;
      send.tag = first_tag() + (plan.tags == plan.count ? i : dice_.below(plan.tags));
      add(send);
    }
  }

  void draw_paired_receives(const Plan& plan) {
    std::vector<int> unmatched = episode_.streams.back().sends;
    const int order = dice_.below(4);
    const int any_source = dice_.among({0, 0, 30, 100});
    Operation receive;
    for (int i = 0; i < plan.count; ++i) {
      const int wanted = order == 0   ? unmatched.back()
                         : order == 1 ? unmatched[dice_.below(unmatched.size())]
                                      : unmatched.front();
      const int tag = plan.any_tag && dice_.percent(50) ? kAny : episode_.operations[wanted].tag;
      const auto match = std::ranges::find_if(
          unmatched, [&](int send) { return tag == kAny || episode_.operations[send].tag == tag; });
      const int length = episode_.operations[*match].shape.bytes;
      const bool truncates = dice_.percent(truncation_);
      if (i == 0 || !dice_.percent(plan.sameness) || bytes_ > kMostBytes) {
        receive = draw_receive(draw_room(length, truncates), episode_.streams.back());
      } else if (truncates != (receive.shape.bytes < length)) {
        receive.shape.bytes = draw_room(length, truncates);
      }
      receive.actor = plan.receiver;
      receive.peer = chance(any_source, "any-source") ? kAny : plan.sender.rank;
      receive.tag = tag;
      add(receive);
      pair(*match, episode_.streams.back().receives.back());
      unmatched.erase(match);
    }
  }

  void draw_pooled_receives(const Plan& plan) {
    const Stream& stream = episode_.streams.back();
    int longest = 0;
    for (const int send : stream.sends) {
      longest = std::max(longest, episode_.operations[send].shape.bytes);
    }
    // Each receive needs room for the longest, so that one must not be long if they are many.
    longest = std::min(longest, whole(kMostBytes / 4 / plan.count));
    const bool may_truncate = truncation_ > 0 && stream.is_ordered &&
                              rules_.allow("unattended-truncation") &&
                              (!plan.many_senders || rules_.allow("any-source-truncation"));
    for (const int send : stream.sends) {
      Operation& operation = episode_.operations[send];
      operation.shape.bytes = std::min(operation.shape.bytes, longest);
      operation.may_truncate = may_truncate;
    }
    Operation receive;
    for (int i = 0; i < plan.count; ++i) {
      if (i == 0 || !dice_.percent(plan.sameness)) {
        const bool is_short = may_truncate && dice_.percent(truncation_);
        receive = draw_receive(draw_room(longest, is_short), stream);
      }
      receive.actor = plan.many_threads ? actor_on(plan.receiver.rank) : plan.receiver;
      receive.peer = plan.many_senders ? kAny : plan.sender.rank;
      receive.tag = plan.any_tag ? kAny : first_tag();
      receive.may_truncate = receive.shape.bytes < longest;
      add(receive);
    }
  }

  Episode& episode_;
  const Rules& rules_;
  Dice& dice_;
  std::map<std::pair<Communicator, int>, Use> uses_;
  std::int64_t bytes_ = 0;
  int messages_ = 0;
  int derived_types_ = 0;

  // Of the stream that is being drawn.
  int leaf_ = 1;
  int truncation_ = 0;        // A chance.
  bool is_marathon_ = false;  // Hundreds of messages on one envelope, none far from the limit.
};

}  // namespace

void draw_streams(Episode& episode, const Rules& rules, Dice& dice) {
  Drawer(episode, rules, dice).draw();
}
