#include "file/late_writes.hpp"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "mpi/quirks.hpp"
#include "progress/async.hpp"

namespace sluice::file {
namespace {

// Questions travel along the edges of one tree, and each edge carries one each way at most, however
// many ranks ask. An answer speaks for all the ranks on its sender's side of the edge.
class WriteCount : public std::enable_shared_from_this<WriteCount>, Immovable {
 public:
  explicit WriteCount(const RankTree& tree) : channel_(tree.channel), context_(tree.context) {
    for (const int neighbour : tree.neighbours()) edges_.push_back({neighbour});
    by_context()[context_] = this;
  }

  ~WriteCount() { by_context().erase(context_); }

  void count_one() { ++own_writes_; }

  // Asks whoever has not been asked. Call until it is true.
  bool have_all_caught_up() {
    ask_beyond(nullptr, own_writes_);
    if (!have_left(nullptr, own_writes_)) return false;
    // Unasked, as this rank is about to stop listening for as long as its chunks take.
    for (Edge& edge : edges_) tell(edge, own_writes_);
    return true;
  }

  [[nodiscard]] Lifetime lifetime() const { return channel_->lifetime; }

  static void hear(Channel& channel, const Notice& notice, int sender) {
    const auto writes = static_cast<Count>(notice.id);
    const Key context = notice.context;
    const bool is_question = notice.kind == Notice::Kind::ask_writes;
    const auto known = by_context().find(context);
    if (known == by_context().end()) {
      // The asker's calls did not wait for this rank, so they have no aggregators.
      if (is_question) channel.post(sender, notice_of(Notice::Kind::left_writes, context, writes));
      return;
    }
    Edge& edge = *std::ranges::find(known->second->edges_, sender, &Edge::peer);
    if (is_question)
      return spawn(answer(known->second->shared_from_this(), &edge, writes), channel.lifetime);
    edge.heard = std::max(edge.heard, writes);
  }

 private:
  // The highest number of writes that has gone along it, for each kind of notice.
  struct Edge {
    int peer = 0;
    Count asked = 0;
    Count heard = 0;
    Count told = 0;
  };

  static std::unordered_map<Key, WriteCount*>& by_context() {
    return immortal<std::unordered_map<Key, WriteCount*>>();
  }

  static Notice notice_of(Notice::Kind kind, Key context, Count writes) {
    return {.kind = kind, .id = static_cast<std::uint64_t>(writes), .context = context};
  }

  static Task answer(std::shared_ptr<WriteCount> self, Edge* asker, Count writes) {
    self->ask_beyond(asker, writes);
    co_await Until([&] { return self->have_left(asker, writes); });
    self->tell(*asker, writes);
  }

  void ask_beyond(const Edge* asker, Count writes) {
    for (Edge& edge : edges_) {
      if (&edge == asker || std::max(edge.asked, edge.heard) >= writes) continue;
      edge.asked = writes;
      channel_->post(edge.peer, notice_of(Notice::Kind::ask_writes, context_, writes));
    }
  }

  [[nodiscard]] bool have_left(const Edge* asker, Count writes) const {
    return own_writes_ >= writes && std::ranges::all_of(edges_, [&](const Edge& edge) {
             return &edge == asker || edge.heard >= writes;
           });
  }

  void tell(Edge& edge, Count writes) {
    if (edge.told >= writes) return;
    edge.told = writes;
    channel_->post(edge.peer, notice_of(Notice::Kind::left_writes, context_, writes));
  }

  std::shared_ptr<Channel> channel_;
  Key context_;
  std::vector<Edge> edges_;
  Count own_writes_ = 0;
};

auto& write_counts() {
  return immortal<std::unordered_map<MPI_File, std::shared_ptr<WriteCount>>>();
}

// Under the Lock.
WriteCount* write_count_of(MPI_File file) {
  const auto entry = write_counts().find(file);
  return entry != write_counts().end() ? entry->second.get() : nullptr;
}

}  // namespace

void start_counting_writes(MPI_File file, const RankTree& tree) {
  const Lock lock;
  if (!quirk::kWritesLate || !has_async_progress || tree.shape.size == 1) return;
  write_counts()[file] = std::make_shared<WriteCount>(tree);
  for (const int neighbour : tree.neighbours()) tree.channel->listen_to(neighbour);
  keep_listening();  // Questions come while this rank has nothing of Sluice's pending.
}

void count_collective_write(MPI_File file) {
  if (!quirk::kWritesLate) return;
  const Lock lock;
  if (WriteCount* const count = write_count_of(file)) count->count_one();
}

void await_collective_writes(MPI_File file) {
  progress_until_locked([&] {
    WriteCount* const count = write_count_of(file);
    return count == nullptr || count->have_all_caught_up();
  });
}

void hear_of_writes(Channel& channel, const Notice& notice, int sender) {
  WriteCount::hear(channel, notice, sender);
}

void stop_counting_writes(MPI_File file) {
  const Lock lock;
  write_counts().erase(file);
}

void forget_writes(Lifetime lifetime) {
  std::erase_if(write_counts(),
                [&](const auto& entry) { return entry.second->lifetime() == lifetime; });
}

}  // namespace sluice::file
