#include "comm/communicator.hpp"

#include "log/say.hpp"
#include "mpi/failure.hpp"

namespace sluice {
namespace {

using Registry = std::unordered_map<MPI_Comm, std::shared_ptr<Communicator>>;

Registry& registry() { return immortal<Registry>(); }

MPI_Group group_from(int (*query)(MPI_Comm, MPI_Group*), MPI_Comm comm) {
  MPI_Group group = MPI_GROUP_NULL;
  check(query(comm, &group));
  return group;
}

}  // namespace

RankMap::~RankMap() { real::Group_free(&group_); }

int RankMap::operator[](int rank) {
  // Not MPI_Group_compare, which takes Open MPI a time quadratic in the ranks.
  if (group_ == channel_group_) return rank;
  const auto [entry, is_new] = known_.try_emplace(rank);
  if (is_new) check(real::Group_translate_ranks(group_, 1, &rank, channel_group_, &entry->second));
  return entry->second;
}

void Communicator::open() {
  if (local_) return;
  shape = Shape::of(handle);
  local_.emplace(group_from(real::Comm_group, handle), *channel);
  if (shape.is_inter) remote_.emplace(group_from(real::Comm_remote_group, handle), *channel);
}

void remember(MPI_Comm handle, std::shared_ptr<Channel> channel, Key key) {
  const Lock lock;
  registry()[handle] = std::make_shared<Communicator>(handle, std::move(channel), key);
}

std::shared_ptr<Communicator> recall(MPI_Comm handle) {
  const Lock lock;
  const auto entry = registry().find(handle);
  return entry != registry().end() ? entry->second : nullptr;
}

std::shared_ptr<Communicator> forget(MPI_Comm handle) {
  const Lock lock;
  auto entry = registry().extract(handle);
  return entry ? std::move(entry.mapped()) : nullptr;
}

void forget_communicators(Lifetime lifetime) {
  std::erase_if(registry(),
                [&](const auto& entry) { return entry.second->channel->lifetime == lifetime; });
}

std::shared_ptr<Communicator> communicator_for(const char* call, MPI_Comm handle, bool is_large) {
  const Lock lock;
  if (auto communicator = recall(handle)) {
    communicator->open();
    return communicator;
  }
  if (is_large && handle != MPI_COMM_NULL && !registry().empty()) {
    warn_once(
        "unknown communicator",
        text(call,
             ": not split, as its communicator is not from a standard MPI call. Unless the "
             "MPI made it for itself, make it with MPI_Comm_dup, MPI_Comm_split or the like."));
  }
  throw Unsplittable{MPI_ERR_COMM};
}

}  // namespace sluice
