#include <array>
#include <numeric>
#include <optional>
#include <vector>

#include "comm/channels.hpp"
#include "lifecycle/agreement.hpp"
#include "lifecycle/communicators.hpp"
#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"
#include "request/pin.hpp"

namespace sluice::lifecycle {
namespace {

// An MPI calls no progress hook while it waits for the other side of a port or socket. That side
// may need a message first, such as the port's name.
constexpr std::chrono::seconds kPatienceBeforeConnecting(10);

// A name for one of a communicator's groups, or null if the channel lacks some member.
std::optional<Key> key_of_group(int (*query)(MPI_Comm, MPI_Group*), MPI_Comm comm, int size,
                                const Channel& channel) {
  MPI_Group group = MPI_GROUP_NULL;
  check(query(comm, &group));
  std::vector<int> ranks(size);
  std::vector<int> members(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  const int result =
      real::Group_translate_ranks(group, size, ranks.data(), channel.group, members.data());
  real::Group_free(&group);
  check(result);
  if (std::ranges::count(members, MPI_UNDEFINED) > 0) return std::nullopt;
  return std::accumulate(members.begin(), members.end(), Key{0}, mix);
}

// Only the group takes part in making it, so the parent's count of children is no help. Threads
// that make several at once have to give them different tags.
void adopt_subgroup(MPI_Comm parent_handle, MPI_Comm made, int tag) {
  const auto parent = recall(parent_handle);
  if (!parent || made == MPI_COMM_NULL) return;
  const auto group = key_of_group(real::Comm_group, made, Shape::of(made).size, *parent->channel);
  const Lock lock;
  remember(made, parent->channel, parent->next_key_among(mix(*group, tag)));
}

// Two groups of one world need no message to agree, unless threads may join them twice at once.
bool adopt_within_world(MPI_Comm local_handle, MPI_Comm intercomm) {
  const auto world = recall(MPI_COMM_WORLD);
  const auto local = recall(local_handle);
  if (!world || world->channel->has_threads ||
      (local && local->channel->lifetime != Lifetime::world))
    return false;
  const Shape shape = Shape::of(intercomm);
  const auto own = key_of_group(real::Comm_group, intercomm, shape.size, *world->channel);
  const auto other = key_of_group(real::Comm_remote_group, intercomm, shape.peers, *world->channel);
  if (!own || !other) return false;
  const Lock lock;
  remember(intercomm, world->channel, world->next_key_among(*own ^ *other));
  return true;
}

int tag_for(const char* text) {
  require(text != nullptr, MPI_ERR_ARG);
  constexpr Key kTags = 32768;
  return static_cast<int>(mix_text(0, text) % kTags);
}

// An MPI without sessions has no group but from the world.
MPI_Comm carve_from_world(MPI_Group group, const char* tag) {
  MPI_Comm made = MPI_COMM_NULL;
  pass_on(real::Comm_create_group(MPI_COMM_WORLD, group, tag_for(tag), &made));
  adopt_subgroup(MPI_COMM_WORLD, made, tag_for(tag));
  return made;
}

// A sender whose call has returned may still owe a tail. Only the world's channel is sure to stay
// open for it.
void await_sends(const std::shared_ptr<Communicator>& communicator) {
  if (!communicator) return;
  progress_until_locked([&] { return communicator->open_sends == 0; });
}

int release(MPI_Comm* handle, int (*real_release)(MPI_Comm*)) {
  // Forgotten only afterwards, because attribute callbacks may still use it.
  MPI_Comm released = *handle;
  auto communicator = recall(released);
  if (communicator) communicator->is_freed_by_program = true;
  const int result = real_release(handle);
  {
    const Lock lock;
    // Another thread may have been given the same handle by now.
    if (result == MPI_SUCCESS && recall(released) == communicator) forget(released);
    communicator.reset();
  }
  close_unused_channels();
  return result;
}

int free_now(MPI_Comm* handle) {
  if (const auto known = recall(*handle); known && !is_world_channel(*known->channel)) {
    await_sends(known);
  }
  return release(handle, real::Comm_free);
}

}  // namespace

void inherit(MPI_Comm parent_handle, MPI_Comm made) {
  const Lock lock;
  const auto parent = recall(parent_handle);
  if (!parent) return;
  const Key key = parent->next_key();
  if (made != MPI_COMM_NULL) remember(made, parent->channel, key);
}

void adopt_intercomm(MPI_Comm local_handle, MPI_Comm intercomm, Lifetime lifetime) {
  if (intercomm == MPI_COMM_NULL) return;
  const auto local = recall(local_handle);
  std::array<Key, 2> own{};
  auto& [own_channel, own_key] = own;
  if (local) {
    const Lock lock;
    local->open();
    own = {local->channel->id, mix(local->next_key(), local->member(0))};
  }
  // On an intercommunicator, each group gets the other's values.
  std::array<Key, 2> other{};
  auto& [other_channel, other_key] = other;
  MPI_Request request = MPI_REQUEST_NULL;
  pass_on(
      real::Iallreduce(own.data(), other.data(), 2, MPI_UINT64_T, MPI_BOR, intercomm, &request));
  await_first_contact(request);
  remember(intercomm,
           local && own_channel == other_channel
               ? local->channel
               : open_channel_across(intercomm, own > other,
                                     local ? local->channel->lifetime : lifetime),
           mix(std::min(own_key, other_key), std::max(own_key, other_key)));
}

int link_within_job(Call<args::IntercommCreate> call) {
  pass_on(call.forward());
  if (!adopt_within_world(call.comm, *call.made)) adopt_intercomm(call.comm, *call.made);
  return MPI_SUCCESS;
}

int duplicate_with_hints(Call<args::CommDupWithInfo> call) {
  if (call.support == Support::none) {
    // An MPI is free to ignore hints.
    call.forwarder = [](const auto& same) {
      return real::Comm_idup(same.comm, same.made, same.request);
    };
  }
  return derive(call);
}

int derive_among_group(Call<args::CommCreateGroup> call) {
  pass_on(call.forward());
  adopt_subgroup(call.comm, *call.made, call.tag);
  return MPI_SUCCESS;
}

int create_from_group(Call<args::CommCreateFromGroup> call) {
  if (call.support == Support::none) {
    *call.made = carve_from_world(call.group, call.tag);
    if (*call.made == MPI_COMM_NULL) return MPI_SUCCESS;
    return real::Comm_set_errhandler(*call.made, call.handler);
  }
  pass_on(forward_in_order(call));
  if (*call.made == MPI_COMM_NULL) return MPI_SUCCESS;
  const bool is_alone = Shape::of(*call.made).size == 1 && !any_channel_is_open();
  if (is_alone && quirk::kLoneSessionHasNoTransport) return MPI_SUCCESS;
  const auto channel = open_session_channel(*call.made);
  remember(*call.made, channel, channel->id);
  return MPI_SUCCESS;
}

int link_groups(Call<args::IntercommCreateFromGroups> call) {
  if (call.support != Support::none) {
    pass_on(forward_in_order(call));
    adopt_intercomm(MPI_COMM_NULL, *call.made, Lifetime::session);
    return MPI_SUCCESS;
  }
  MPI_Comm local = carve_from_world(call.local, call.tag);
  const auto world = communicator_for(call.name, MPI_COMM_WORLD, false);
  int remote_leader = 0;
  if (Shape::of(local).rank == call.local_leader) {
    pass_on(real::Group_translate_ranks(call.remote, 1, &call.remote_leader, world->channel->group,
                                        &remote_leader));
  }
  // The leaders meet where no wildcard of the program's can reach.
  pass_on(real::Intercomm_create(local, call.local_leader, world->channel->comm, remote_leader,
                                 kBridgeTag, call.made));
  adopt_intercomm(local, *call.made);
  free_now(&local);
  return real::Comm_set_errhandler(*call.made, call.handler);
}

int connect(Call<args::CommConnect> call) {
  flush_sends(kPatienceBeforeConnecting);
  return link(call);
}

int join(Call<args::CommJoin> call) {
  flush_sends(kPatienceBeforeConnecting);
  pass_on(call.forward());
  adopt_intercomm(MPI_COMM_SELF, *call.made);
  return MPI_SUCCESS;
}

int free_communicator(Call<args::CommFree> call) {
  require(call.handle != nullptr && *call.handle != MPI_COMM_WORLD && *call.handle != MPI_COMM_SELF,
          MPI_ERR_COMM);
  if (const auto known = recall(*call.handle)) known->is_freed_by_program = true;
  return free_unless_pinned(Pin::Kind::communicator, call.handle, MPI_COMM_NULL, free_now);
}

int disconnect(Call<args::CommFree> call) {
  require(call.handle != nullptr, MPI_ERR_COMM);
  await_sends(recall(*call.handle));
  return release(call.handle, real::Comm_disconnect);
}

}  // namespace sluice::lifecycle
