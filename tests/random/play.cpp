#include "play.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>
#include <thread>
#include <tuple>

namespace {

int class_of(int code) {
  int found = MPI_SUCCESS;
  if (code != MPI_SUCCESS) MPI_Error_class(code, &found);
  return found;
}

void require(int code, const char* call) {
  if (code != MPI_SUCCESS) fail(call + (" failed with class " + std::to_string(class_of(code))));
}

// Plays the steps of one thread.
class Player {
 public:
  Player(const Job& job, const Episode& episode, std::vector<Outcome>& outcomes, int thread)
      : job_(job), episode_(episode), outcomes_(outcomes), actor_{job.rank, thread} {}

  void play() {
    for (const Step& step : episode_.steps) {
      if (step.actor != actor_) continue;
      note_step(actor_.thread, describe(episode_, step));
      take(step);
    }
    for (auto& [arguments, idle] : idle_) require(MPI_Request_free(&idle.request), "Request_free");
    note_step(actor_.thread, "the end of the episode");
  }

 private:
  // A persistent request serves each later operation that has the same arguments.
  using Arguments = std::tuple<bool, Mode, Communicator, int, int, Shape>;
  struct Idle {
    std::shared_ptr<Memory> memory;
    MPI_Request request;
  };

  void take(const Step& step) {
    switch (step.kind) {
      case Step::kStart:
        return start(step.operations[0]);
      case Step::kClaim:
        return probe(step.operations[0]);
      case Step::kComplete:
        return complete(step);
      case Step::kSendrecv:
      case Step::kSendrecvReplace:
        return exchange(step.operations[0], step.operations[1], step.kind != Step::kSendrecv);
      case Step::kBarrier:
        return require(MPI_Barrier(MPI_COMM_WORLD), "Barrier");
      case Step::kSleep:
        usleep(step.microseconds);
    }
  }

  [[nodiscard]] const Operation& operation(int id) const { return episode_.operations[id]; }
  [[nodiscard]] const Stream& stream(int id) const {
    return episode_.streams[operation(id).stream];
  }
  [[nodiscard]] MPI_Comm comm(int id) const { return job_.communicators[stream(id).communicator]; }

  // Translates a rank from the world to the operation's communicator, or back.
  [[nodiscard]] int translated(int id, int rank) const {
    return stream(id).communicator == kReversed ? job_.rules.ranks - 1 - rank : rank;
  }

  [[nodiscard]] int peer(int id) const {
    const int rank = outcomes_[id].probed ? outcomes_[id].probed->source : operation(id).peer;
    return rank == kAny ? MPI_ANY_SOURCE : translated(id, rank);
  }

  [[nodiscard]] int tag(int id) const {
    const int value = outcomes_[id].probed ? outcomes_[id].probed->tag : operation(id).tag;
    return value == kAny ? MPI_ANY_TAG : value;
  }

  [[nodiscard]] Arguments arguments(int id) const {
    const Operation& op = operation(id);
    return {op.is_send, op.mode, stream(id).communicator, peer(id), tag(id), op.shape};
  }

  [[nodiscard]] Envelope envelope(int id, const MPI_Status& status) const {
    Envelope found{translated(id, status.MPI_SOURCE), status.MPI_TAG};
    MPI_Get_count(&status, MPI_BYTE, &found.bytes);
    return found;
  }

  void probe(int id) {
    Outcome& outcome = outcomes_[id];
    MPI_Status status{};
    const auto look = [&, source = peer(id), wanted = tag(id)](int* found) {
      switch (operation(id).probe) {
        case kProbe:
          return MPI_Probe(source, wanted, comm(id), &status);
        case kIprobe:
          return MPI_Iprobe(source, wanted, comm(id), found, &status);
        case kMprobe:
          return MPI_Mprobe(source, wanted, comm(id), &outcome.message, &status);
        default:
          return MPI_Improbe(source, wanted, comm(id), found, &outcome.message, &status);
      }
    };
    for (int found = 1; require(look(&found), "a probe"), found == 0;) sched_yield();
    outcome.probed = envelope(id, status);
  }

  void start(int id) {
    const Operation& op = operation(id);
    Outcome& outcome = outcomes_[id];
    if (op.probe == kProbe || op.probe == kIprobe) probe(id);
    if (auto idle =
            op.form == kPersistent ? idle_.extract(arguments(id)) : decltype(idle_)::node_type()) {
      outcome.memory = idle.mapped().memory;
      outcome.request = idle.mapped().request;
    } else {
      outcome.memory = std::make_shared<Memory>(op.shape);
    }
    post(id);
    while (outcome.attempt < op.cancels && cancel(id)) {
      ++outcome.attempt;
      post(id);
    }
  }

  void post(int id) {
    const Operation& op = operation(id);
    Outcome& outcome = outcomes_[id];
    if (op.is_send) outcome.memory->write(contents(episode_, id, outcome.attempt));
    MPI_Status status{};
    int code = MPI_SUCCESS;
    if (outcome.request == MPI_REQUEST_NULL) code = op.is_send ? send(id) : receive(id, &status);
    if (op.form == kBlocking) return finish(id, code, status);
    // MPICH 3.4 reports a truncation here if it can, and again when the request is completed.
    if (class_of(code) != MPI_ERR_TRUNCATE) require(code, "the start of a request");
    if (op.form == kPersistent) require(MPI_Start(&outcome.request), "Start");
  }

  int send(int id) {
    const std::array blocking{MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    const std::array nonblocking{MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    const std::array persistent{MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    const Operation& op = operation(id);
    const Items items(op.shape);
    const void* data = outcomes_[id].memory->address();
    if (op.form == kBlocking) {
      return blocking[op.mode](data, items.count, items.type, peer(id), tag(id), comm(id));
    }
    return (op.form == kPersistent ? persistent : nonblocking)[op.mode](
        data, items.count, items.type, peer(id), tag(id), comm(id), &outcomes_[id].request);
  }

  int receive(int id, MPI_Status* status) {
    const Operation& op = operation(id);
    Outcome& outcome = outcomes_[id];
    const Items items(op.shape);
    void* data = outcome.memory->address();
    if (op.probe >= kMprobe) {
      return op.form == kBlocking
                 ? MPI_Mrecv(data, items.count, items.type, &outcome.message, status)
                 : MPI_Imrecv(data, items.count, items.type, &outcome.message, &outcome.request);
    }
    if (op.form == kBlocking) {
      return MPI_Recv(data, items.count, items.type, peer(id), tag(id), comm(id), status);
    }
    return (op.form == kPersistent ? MPI_Recv_init : MPI_Irecv)(
        data, items.count, items.type, peer(id), tag(id), comm(id), &outcome.request);
  }

  // If it is too late to cancel the operation, that is finished.
  bool cancel(int id) {
    Outcome& outcome = outcomes_[id];
    MPI_Status status{};
    int is_done = 0;
    int cancelled = 0;
    int code = id % 2 == 0 ? MPI_Test(&outcome.request, &is_done, &status) : MPI_SUCCESS;
    if (is_done == 0 && code == MPI_SUCCESS) {
      require(MPI_Cancel(&outcome.request), "Cancel");
      code = MPI_Wait(&outcome.request, &status);
      MPI_Test_cancelled(&status, &cancelled);
    }
    if (cancelled == 0) {
      finish(id, code, status);
    } else if (!operation(id).is_send && !outcome.memory->is_blank()) {
      fail("a cancelled receive wrote to its buffer: " + describe(episode_, id));
    }
    return cancelled != 0;
  }

  void exchange(int out, int in, bool replaces) {
    const Items sent(operation(out).shape);
    const Items room(operation(in).shape);
    const auto from = outcomes_[out].memory = std::make_shared<Memory>(operation(out).shape);
    const auto to = outcomes_[in].memory =
        replaces ? from : std::make_shared<Memory>(operation(in).shape);
    from->write(contents(episode_, out, 0));
    MPI_Status status{};
    const int code = replaces
                         ? MPI_Sendrecv_replace(from->address(), sent.count, sent.type, peer(out),
                                                tag(out), peer(in), tag(in), comm(in), &status)
                         : MPI_Sendrecv(from->address(), sent.count, sent.type, peer(out), tag(out),
                                        to->address(), room.count, room.type, peer(in), tag(in),
                                        comm(in), &status);
    finish(in, code, status);
    if (!replaces) finish(out, MPI_SUCCESS, status);
  }

  // Empties the memory at once, so that whatever reads or writes it later is found out.
  void finish(int id, int code, const MPI_Status& status) {
    const Operation& op = operation(id);
    Outcome& outcome = outcomes_[id];
    outcome.is_done = true;
    outcome.error = class_of(code);
    if (code != MPI_SUCCESS && !job_.rules.allow("truncation-class"))
      outcome.error = MPI_ERR_TRUNCATE;
    if (!op.is_send) {
      outcome.envelope = envelope(id, status);
      outcome.received = outcome.memory->take();
    } else if (outcome.memory->take() != contents(episode_, id, outcome.attempt)) {
      fail("a send changed its buffer: " + describe(episode_, id));
    }
    if (outcome.request == MPI_REQUEST_NULL) {
      // Open MPI frees a persistent request that fails.
      if (op.form == kPersistent && code == MPI_SUCCESS) fail("lost " + describe(episode_, id));
    } else if (op.form != kPersistent) {
      fail("a complete request was not freed: " + describe(episode_, id));
    } else if (code != MPI_SUCCESS && !job_.rules.allow("restart-after-error")) {
      MPI_Request_free(&outcome.request);
    } else {
      idle_.emplace(arguments(id), Idle{outcome.memory, outcome.request});
    }
  }

  void complete(const Step& step) {
    const auto is_pending = [&](int id) { return !outcomes_[id].is_done; };
    for (const int id : step.operations) {
      if (!is_pending(id)) continue;
      if (stream(id).sends.empty()) {
        if (!cancel(id)) fail("nothing was sent to " + describe(episode_, id));
        outcomes_[id].is_done = true;
        if (operation(id).form == kPersistent) MPI_Request_free(&outcomes_[id].request);
      } else if (step.completion == kFree) {
        require(MPI_Request_free(&outcomes_[id].request), "Request_free");
        return;
      } else if (step.completion < kWaitall) {
        complete_one(id, step.completion);
      }
    }
    std::vector<int> ids = step.bystanders;
    ids.insert(ids.end(), step.operations.begin(), step.operations.end());
    while (std::ranges::any_of(step.operations, is_pending)) {
      std::erase_if(ids, std::not_fn(is_pending));
      complete_several(ids, step.completion);
    }
  }

  void complete_one(int id, Completion completion) {
    Outcome& outcome = outcomes_[id];
    MPI_Status status{};
    int code = MPI_SUCCESS;
    for (int is_done = 0; completion != kWait && is_done == 0 && code == MPI_SUCCESS;) {
      code = completion == kTest ? MPI_Test(&outcome.request, &is_done, &status)
                                 : MPI_Request_get_status(outcome.request, &is_done, &status);
      if (is_done == 0) sched_yield();
    }
    if (completion == kWait) code = MPI_Wait(&outcome.request, &status);
    if (completion == kGetStatus) code = MPI_Wait(&outcome.request, MPI_STATUS_IGNORE);
    finish(id, code, status);
  }

  void complete_several(const std::vector<int>& ids, Completion completion) {
    const int count = static_cast<int>(ids.size());
    std::vector<MPI_Request> requests(count);
    std::vector<int> indices(count);
    for (int i = 0; i < count; ++i) {
      requests[i] = outcomes_[ids[i]].request;
      indices[i] = i;
    }
    std::vector<MPI_Status> statuses(count);
    int done = completion >= kWaitany ? 1 : count;
    int flag = 1;
    const int code = class_of([&] {
      switch (completion) {
        case kWaitall:
          return MPI_Waitall(count, requests.data(), statuses.data());
        case kTestall:
          return MPI_Testall(count, requests.data(), &flag, statuses.data());
        case kWaitsome:
          return MPI_Waitsome(count, requests.data(), &done, indices.data(), statuses.data());
        case kTestsome:
          return MPI_Testsome(count, requests.data(), &done, indices.data(), statuses.data());
        case kWaitany:
          return MPI_Waitany(count, requests.data(), indices.data(), statuses.data());
        default:
          return MPI_Testany(count, requests.data(), indices.data(), &flag, statuses.data());
      }
    }());
    if (completion < kWaitany && code != MPI_ERR_IN_STATUS) require(code, "a Wait or Test of many");
    if (code == MPI_SUCCESS && (flag == 0 || done == 0)) {
      sched_yield();
      return;
    }
    if (done == MPI_UNDEFINED || indices[0] == MPI_UNDEFINED) {
      fail("active requests were ignored, such as " + describe(episode_, ids.front()));
    }
    for (int i = 0; i < count; ++i) outcomes_[ids[i]].request = requests[i];
    for (int i = 0; i < done; ++i) {
      const int error = code == MPI_ERR_IN_STATUS ? statuses[i].MPI_ERROR : code;
      if (class_of(error) != MPI_ERR_PENDING) finish(ids[indices[i]], error, statuses[i]);
    }
  }

  const Job& job_;
  const Episode& episode_;
  std::vector<Outcome>& outcomes_;
  Actor actor_;
  std::multimap<Arguments, Idle> idle_;
};

// Also keeps the next episode's messages from this one's receives.
void share_attempts(const Episode& episode, std::vector<Outcome>& outcomes) {
  std::vector<int> ids;
  std::vector<int> attempts;
  for (int id = 0; id < std::ssize(outcomes); ++id) {
    if (episode.operations[id].is_send && episode.operations[id].cancels > 0) {
      ids.push_back(id);
      attempts.push_back(outcomes[id].attempt);
    }
  }
  attempts.push_back(0);
  require(MPI_Allreduce(MPI_IN_PLACE, attempts.data(), static_cast<int>(attempts.size()), MPI_INT,
                        MPI_MAX, MPI_COMM_WORLD),
          "Allreduce");
  for (std::size_t i = 0; i < ids.size(); ++i) outcomes[ids[i]].attempt = attempts[i];
}

}  // namespace

std::vector<Outcome> play(const Job& job, const Episode& episode) {
  int room = 1024;
  for (const Operation& op : episode.operations) {
    if (op.mode == kBuffered && op.actor.rank == job.rank) {
      room += 2 * (op.shape.bytes + MPI_BSEND_OVERHEAD);  // The buffer may get fragmented.
    }
  }
  Bytes attached(room);
  require(MPI_Buffer_attach(attached.data(), room), "Buffer_attach");

  std::vector<Outcome> outcomes(episode.operations.size());
  {
    std::vector<std::jthread> threads;
    for (int thread = 1; thread < job.rules.threads; ++thread) {
      threads.emplace_back([&, thread] { Player(job, episode, outcomes, thread).play(); });
    }
    Player(job, episode, outcomes, 0).play();
  }
  void* address = nullptr;
  require(MPI_Buffer_detach(&address, &room), "Buffer_detach");
  share_attempts(episode, outcomes);
  return outcomes;
}
