#include "file/sharers.hpp"

#include <unordered_map>
#include <vector>

#include "collective/tree.hpp"
#include "comm/channels.hpp"
#include "file/late_writes.hpp"
#include "request/operation.hpp"
#include "transfer/stream.hpp"

namespace sluice::file {
namespace {

auto& open_files() { return immortal<std::unordered_map<MPI_File, std::shared_ptr<Sharers>>>(); }

// Agreements and turns take longer than a small call itself, and turns make large calls queue. That
// is worth it only where the limit was lowered: an MPI passes file data between ranks in pieces far
// below the default.
bool needs_sharers(const Limits& limits) {
  static const Count default_limit = read_configuration(nullptr).settings.limit;
  return std::min(limits.host_limit, limits.gpu_limit) < default_limit;
}

}  // namespace

// Up a tree and down again. Its subtrees hold consecutive ranks, which yields the partial sums.
class Sharers::Addition final : public Operation {
 public:
  Addition(const char* call_name, Sharers& sharers, Count value)
      : Operation({.name = call_name}, nullptr),
        sharers_(sharers),
        route_(*sharers.channel_, sharers.context_, outcome_),
        value_(value) {}

  Sums sums;

 private:
  void begin() override { attend(add()); }

  [[nodiscard]] int at(Count place) const { return (*sharers_.ranks_)[narrow(place)]; }

  Task add() {
    const collective::TreeNode node(sharers_.shape.size, sharers_.shape.rank);
    std::vector<Count> of_child(node.children.size());
    sums.of_all = value_;
    for (std::size_t i = 0; i < of_child.size(); ++i) {
      co_await route_.receive(at(node.children[i]), bytes_of_object(of_child[i]));
      sums.of_all += of_child[i];
    }
    if (node.parent) {
      co_await route_.send(at(*node.parent), bytes_of_object(sums.of_all));
      co_await route_.receive(at(*node.parent), bytes_of_object(sums));
    }
    Sums for_child{sums.of_lower_ranks + value_, sums.of_all};
    for (std::size_t i = 0; i < of_child.size(); ++i) {
      co_await route_.send(at(node.children[i]), bytes_of_object(for_child));
      for_child.of_lower_ranks += of_child[i];
    }
  }

  Sharers& sharers_;
  Route route_;
  Count value_;
};

Sharers::Sharers(const args::FileOpen& opened, std::shared_ptr<Channel> channel, Key context)
    : shape(Shape::of(opened.comm)),
      whereabouts(opened.path),
      turns(whereabouts.path.parent_path() /
            text(".sluice-", hexadecimal(mix(channel->id, context)), ".lock")),
      file_(*opened.made),
      mode_(opened.mode),
      channel_(std::move(channel)),
      context_(context) {}

Sums Sharers::add_up(const char* call_name, Count value) {
  if (!ranks_) {
    MPI_Group group = MPI_GROUP_NULL;
    pass_on(real::File_get_group(file_, &group));
    ranks_.emplace(group, *channel_);
  }
  const auto addition = std::make_shared<Addition>(call_name, *this, value);
  pass_on(launch(addition));
  return addition->sums;
}

std::shared_ptr<Sharers> sharers_of(MPI_File file) {
  const Lock lock;
  const auto entry = open_files().find(file);
  return entry != open_files().end() ? entry->second : nullptr;
}

void forget_world_files() {
  std::erase_if(open_files(), [](const auto& entry) { return !entry.second->is_of_session(); });
  forget_world_writes();
}

int open(Call<args::FileOpen> call) {
  const auto parent = recall(call.comm);
  const Key context = parent ? parent->next_key() : 0;
  pass_on(call.forward());
  if (parent) start_counting_writes(*call.made, *parent, context);
  if (parent && needs_sharers(parent->channel->limits)) {
    auto sharers = std::make_shared<Sharers>(call, parent->channel, context);
    const Lock lock;
    open_files()[*call.made] = std::move(sharers);
  }
  return MPI_SUCCESS;
}

int set_atomicity(Call<args::FileSetAtomicity> call) {
  if (call.flag != 0 && sharers_of(call.file)) {
    small_calls_take_turns = true;
    await_collective_writes(call.file);  // From here on, small calls too move independently.
  }
  return call.forward();
}

int close(Call<args::FileClose> call) {
  // Taken out first, as another thread may be given the same handle once it is closed. But kept
  // until the MPI's barrier has shown that no rank needs another turn.
  std::shared_ptr<Sharers> sharers;
  if (call.closed != nullptr) {
    stop_counting_writes(*call.closed);
    const Lock lock;
    if (auto entry = open_files().extract(*call.closed)) sharers = std::move(entry.mapped());
  }
  const int result = call.forward();
  if (sharers) {
    const Lock lock;
    sharers.reset();
  }
  close_unused_channels();
  return result;
}

}  // namespace sluice::file
