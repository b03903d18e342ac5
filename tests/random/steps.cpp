// Puts the operations in an order that cannot deadlock.
#include <algorithm>

#include "program.h"

namespace {

class Scheduler {
 public:
  Scheduler(Episode& episode, const Rules& rules, Dice& dice)
      : episode_(episode),
        operations_(episode.operations),
        rules_(rules),
        dice_(dice),
        states_(operations_.size(), kNew),
        barriers_before_(operations_.size()) {
    for (std::size_t i = 0; i < episode.streams.size(); ++i) {
      cursors_.push_back({0, 0, dice.among({0, 10, 50, 50, 90, 100}), dice.among({0, 20, 100})});
    }
  }

  void draw() {
    const int haste = dice_.among({0, 3, 30});
    const int restlessness = dice_.among({2, 30, 100});
    const std::size_t pause = 3 + operations_.size() / 2;
    int stream = 0;
    while (std::ranges::count(states_, kNew) + std::ranges::count(states_, kClaimed) > 0) {
      if (dice_.percent(restlessness) || is_started(stream)) stream = dice_.below(cursors_.size());
      if (is_started(stream)) continue;
      advance(stream);
      if (dice_.percent(haste)) complete_some(any_actor());
      if (dice_.below(pause) == 0) barrier();
      if (dice_.below(2 * pause) == 0) sleep();
    }
    if (dice_.percent(30)) barrier();
    if (dice_.percent(10)) sleep();
    while (std::ranges::count(states_, kStarted) > 0) complete_some(any_actor());
    join_sendrecvs();
  }

 private:
  enum State { kNew, kClaimed, kStarted, kDone };

  struct Cursor {
    std::size_t sends, receives;  // How many have their place in the order of matching.
    int sends_first, meetings;    // Chances.
  };

  Actor any_actor() { return {dice_.below(rules_.ranks), dice_.below(rules_.threads)}; }

  void emit(Step::Kind kind, int operation) {
    episode_.steps.push_back({kind, operations_[operation].actor, {operation}});
  }

  [[nodiscard]] bool have_reached(const std::vector<int>& operations, State state) const {
    return std::ranges::all_of(operations, [&](int each) { return states_[each] >= state; });
  }

  [[nodiscard]] bool is_started(int stream) const {
    return have_reached(episode_.streams[stream].sends, kStarted) &&
           have_reached(episode_.streams[stream].receives, kStarted);
  }

  [[nodiscard]] bool needs_attention(const Operation& operation) const {
    return operation.may_truncate && !rules_.allow("unattended-truncation");
  }

  // Whether the steps so far make sure that it completes, however the messages race.
  [[nodiscard]] bool can_finish(int id) const {
    const Operation& operation = operations_[id];
    const Stream& stream = episode_.streams[operation.stream];
    if (operation.is_send) {
      if (operation.mode == kBuffered) return true;
      if (stream.is_pool) return have_reached(stream.receives, kStarted);
      return states_[operation.partner] >= (needs_attention(operation) ? kDone : kStarted);
    }
    if (stream.sends.empty()) return true;
    if (!stream.is_pool) return states_[operation.partner] >= kStarted;
    const std::size_t place = id - stream.receives.front();
    return cursors_[operation.stream].sends > (stream.is_ordered ? place : stream.sends.size() - 1);
  }

  [[nodiscard]] bool is_ready(const Operation& send) const {
    return send.partner != kNone && states_[send.partner] == kStarted &&
           barriers_before_[send.partner] < barriers_ && send.actor.thread == 0 &&
           operations_[send.partner].actor.thread == 0;
  }

  void start_send(int stream, bool is_met) {
    const int id = episode_.streams[stream].sends[cursors_[stream].sends];
    Operation& send = operations_[id];
    if (send.mode == kReady && !is_ready(send)) send.mode = kStandard;
    if (!is_met && !can_finish(id)) {
      if (send.form == kBlocking) send.form = kNonblocking;
      if (!rules_.allow("unmatched-send-cancel")) send.cancels = 0;
    }
    ++cursors_[stream].sends;
    start(id);
  }

  // A probe may then report the length of the truncated message: see docs/limits.md.
  [[nodiscard]] bool has_truncation_under_way(const Stream& stream) const {
    return std::ranges::any_of(stream.receives, [&](int id) {
      return operations_[id].may_truncate && states_[id] == kStarted;
    });
  }

  void start_receive(int stream, bool is_met) {
    const int id = episode_.streams[stream].receives[cursors_[stream].receives++];
    Operation& receive = operations_[id];
    if (!is_met && !can_finish(id)) {
      if (receive.form == kBlocking) receive.form = kNonblocking;
      receive.probe = kNoProbe;
    }
    if (receive.probe < kMprobe && has_truncation_under_way(episode_.streams[stream])) {
      receive.probe = kNoProbe;
    }
    if (receive.probe >= kMprobe) {
      emit(Step::kClaim, id);
      states_[id] = kClaimed;
      if (!is_met && dice_.percent(40) && rules_.allow("late-matched-receive")) return;
    }
    start(id);
  }

  void start(int id) {
    emit(Step::kStart, id);
    states_[id] = operations_[id].form == kBlocking ? kDone : kStarted;
    barriers_before_[id] = barriers_;
  }

  void start_claimed(const Stream& stream, int chance) {
    for (const int id : stream.receives) {
      if (states_[id] == kClaimed && dice_.percent(chance)) start(id);
    }
  }

  // In a meeting both sides may block, since nothing else stands between them.
  bool meet(int index) {
    const Stream& stream = episode_.streams[index];
    Cursor& cursor = cursors_[index];
    if (cursor.sends == stream.sends.size() || cursor.receives == stream.receives.size()) {
      return false;
    }
    const Operation& send = operations_[stream.sends[cursor.sends]];
    if (send.actor.rank == send.peer) return false;
    if (stream.is_pool) {
      start_claimed(stream, 100);
      while (cursor.sends < stream.sends.size()) start_send(index, true);
      while (cursor.receives < stream.receives.size()) start_receive(index, true);
      return true;
    }
    if (send.partner != stream.receives[cursor.receives]) return false;
    if (needs_attention(send)) {
      operations_[send.partner].form = kBlocking;
      operations_[send.partner].cancels = 0;
    }
    start_send(index, true);
    start_receive(index, true);
    return true;
  }

  void turn_ring(int member) {
    int first = member;  // Rank 0's stream.
    first -= operations_[episode_.streams[member].sends[0]].actor.rank;
    for (int rank = 0; rank < rules_.ranks; ++rank) {
      const int send = episode_.streams[first + rank].sends[0];
      const int source = (2 * rank - operations_[send].peer + rules_.ranks) % rules_.ranks;
      const int receive = episode_.streams[first + source].receives[0];
      // A shorter message would leave some of what was sent in the buffer.
      const int bytes = operations_[send].shape.bytes;
      const bool replaces =
          operations_[receive].shape.bytes == bytes && dice_.percent(60) &&
          operations_[episode_.streams[first + source].sends[0]].shape.bytes == bytes;
      if (replaces) operations_[receive].shape = operations_[send].shape;
      episode_.steps.push_back({replaces ? Step::kSendrecvReplace : Step::kSendrecv,
                                operations_[send].actor,
                                {send, receive}});
      states_[send] = states_[receive] = kDone;
    }
  }

  void advance(int index) {
    const Stream& stream = episode_.streams[index];
    const Cursor& cursor = cursors_[index];
    if (stream.is_ring) return turn_ring(index);
    start_claimed(stream, 20);
    if (dice_.percent(cursor.meetings) && meet(index)) return;
    const bool can_send = cursor.sends < stream.sends.size();
    const bool can_receive = cursor.receives < stream.receives.size();
    if (can_send && (!can_receive || dice_.percent(cursor.sends_first))) {
      start_send(index, false);
    } else if (can_receive) {
      start_receive(index, false);
    }
  }

  Completion draw_completion(const Step& step) {
    const auto truncating = [&](const std::vector<int>& ids) {
      return std::ranges::count_if(
          ids, [&](int id) { return !operations_[id].is_send && operations_[id].may_truncate; });
    };
    const auto errors = truncating(step.operations) + truncating(step.bystanders);
    const auto completion = static_cast<Completion>(dice_.below(kFree));
    const auto is_send = [&](int id) { return operations_[id].is_send; };
    const bool has_sends = std::ranges::any_of(step.operations, is_send) ||
                           std::ranges::any_of(step.bystanders, is_send);
    const bool is_allowed = [&] {
      if (completion >= kWaitall && errors > 0 && has_sends &&
          !rules_.allow("errors-beside-sends")) {
        return false;
      }
      switch (completion) {
        case kGetStatus:
          return errors == 0;
        case kWaitall:
          return errors == 0 || rules_.allow(step.operations.size() > 64 ? "errors-in-long-waitall"
                                                                         : "errors-in-waitall");
        case kTestall:
          return errors == 0 || rules_.allow("errors-in-testall");
        case kWaitsome:
        case kTestsome:
        case kWaitany:
        case kTestany:
          return errors <= 1 || rules_.allow("errors-among-some");
        default:
          return true;
      }
    }();
    return is_allowed ? completion : kWait;
  }

  void complete_some(Actor actor) {
    Step step{Step::kComplete, actor, {}};
    const int share = dice_.among({20, 100, 100});
    for (int id = 0; id < std::ssize(operations_); ++id) {
      const Operation& operation = operations_[id];
      if (states_[id] != kStarted || operation.actor != actor) continue;
      if (operation.is_send && !operation.may_truncate && dice_.percent(2) &&
          rules_.allow("request-free")) {
        episode_.steps.push_back({Step::kComplete, actor, {id}, kFree});
        states_[id] = kDone;
      } else {
        (can_finish(id) && dice_.percent(share) ? step.operations : step.bystanders).push_back(id);
      }
    }
    if (step.operations.empty()) return;
    if (dice_.percent(30)) std::ranges::reverse(step.operations);
    step.completion = draw_completion(step);
    if (step.completion < kWaitsome) step.bystanders.clear();
    for (const int id : step.operations) states_[id] = kDone;
    episode_.steps.push_back(step);
  }

  void barrier() {
    for (int rank = 0; rank < rules_.ranks; ++rank) {
      episode_.steps.push_back({Step::kBarrier, {rank, 0}, {}});
    }
    ++barriers_;
  }

  void sleep() {
    episode_.steps.push_back({Step::kSleep, any_actor(), {}});
    episode_.steps.back().microseconds = dice_.among({100, 1000, 3000, 25000});
  }

  [[nodiscard]] bool is_plain(const Step& step) const {
    if (step.kind != Step::kStart) return false;
    const Operation& operation = operations_[step.operations[0]];
    return operation.form == kBlocking && operation.mode == kStandard &&
           operation.probe == kNoProbe &&
           (!operation.may_truncate || rules_.allow("sendrecv-truncation"));
  }

  // A Send and a Recv in a row can always be made together.
  void join_sendrecvs() {
    std::vector<Step> steps;
    std::vector<int> last(static_cast<std::size_t>(rules_.ranks) * rules_.threads, kNone);
    for (const Step& step : episode_.steps) {
      int& previous = last[step.actor.rank * rules_.threads + step.actor.thread];
      if (previous != kNone && is_plain(steps[previous]) && is_plain(step)) {
        int send = steps[previous].operations[0];
        int receive = step.operations[0];
        const auto communicator = [&](int id) {
          return episode_.streams[operations_[id].stream].communicator;
        };
        if (!operations_[send].is_send) std::swap(send, receive);
        if (operations_[send].is_send && !operations_[receive].is_send &&
            communicator(send) == communicator(receive)) {
          steps[previous] = {Step::kSendrecv, step.actor, {send, receive}};
          continue;
        }
      }
      previous = static_cast<int>(steps.size());
      steps.push_back(step);
    }
    episode_.steps = steps;
  }

  Episode& episode_;
  std::vector<Operation>& operations_;
  const Rules& rules_;
  Dice& dice_;
  std::vector<State> states_;
  std::vector<Cursor> cursors_;
  std::vector<int> barriers_before_;  // Of each operation's start.
  int barriers_ = 0;
};

}  // namespace

void draw_steps(Episode& episode, const Rules& rules, Dice& dice) {
  Scheduler(episode, rules, dice).draw();
}
