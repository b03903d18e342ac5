#include "diagnostics/postings.hpp"

#include <array>

#include "base/text.hpp"
#include "comm/channels.hpp"
#include "comm/communicator.hpp"
#include "hang/rank_set.hpp"
#include "log/job.hpp"

namespace sluice {
namespace {

using hang::Posting;

// Not all ranks of the communicator make these, or not all that wait in them wait for all.
bool is_collective(const RecordedCall& call) {
  constexpr std::array kOthers{"MPI_Pack", "MPI_Unpack", "MPI_Comm_create_group", "MPI_Comm_free"};
  return std::ranges::none_of(kOthers,
                              [&](const char* name) { return call.name().starts_with(name); }) &&
         !call.name().ends_with("_init") && !call.name().ends_with("_init_c");
}

}  // namespace

Membership Membership::of_world() {
  if (ranks_in_world() == 0) return {};
  return {mix_text(0, "world"), {}, text("0-", ranks_in_world() - 1), ""};
}

Membership Membership::of(MPI_Comm comm) {
  if (comm == MPI_COMM_WORLD) return of_world();
  const Lock lock;
  const auto known = recall(comm);
  if (!known || !is_world_channel(*known->channel)) return {};
  known->open();
  Membership result;
  for (int rank = 0; rank < known->shape.peers; ++rank) result.peers.push_back(known->peer(rank));
  std::vector<int> members;
  members.reserve(known->shape.size + result.peers.size());
  for (int rank = 0; rank < known->shape.size; ++rank) members.push_back(known->member(rank));
  members.insert(members.end(), result.peers.begin(), result.peers.end());
  result.members = hang::spelt_ranks(members);
  // The communicators of one split share their key.
  result.key = mix_text(known->key, result.members.c_str());
  std::array<char, 256> name{};
  int length = 0;
  real::Comm_get_name(comm, name.data(), &length);
  result.remark = text(" as rank ", known->shape.rank, " of ", known->shape.size,
                       length > 0 ? text(" in \"", name.data(), "\"") : "");
  return result;
}

std::vector<Posting> postings_of(const RecordedCall& call, const Membership& comm, Count bytes) {
  Posting common;
  common.call = call.name();
  common.bytes = std::max<Count>(bytes, 0);
  if (comm.key == 0 || !call.has("comm")) return {common};
  common.comm = comm.key;
  std::vector<Posting> postings;
  const auto add = [&](Posting::Kind kind, const char* role, const char* own_tag) {
    const int rank = call.get<int>(role).value_or(MPI_PROC_NULL);
    const bool is_any = kind == Posting::Kind::receive && rank == MPI_ANY_SOURCE;
    const Count peers = comm.peers.empty() ? ranks_in_world() : std::ssize(comm.peers);
    if (!is_any && (rank < 0 || rank >= peers)) return;
    Posting& posting = postings.emplace_back(common);
    posting.kind = kind;
    posting.peer = is_any ? Posting::kAny : comm.peers.empty() ? rank : comm.peers[rank];
    posting.tag = *call.get<int>(call.has("tag") ? "tag" : own_tag);
    if (posting.tag == MPI_ANY_TAG) posting.tag = Posting::kAny;
  };
  if (call.has("dest") || call.has("source")) {
    add(Posting::Kind::send, "dest", "sendtag");
    add(Posting::Kind::receive, "source", "recvtag");
  } else if (is_collective(call)) {
    postings.push_back(common);
    postings.back().kind = Posting::Kind::collective;
    postings.back().members = comm.members;
  }
  return postings;
}

}  // namespace sluice
