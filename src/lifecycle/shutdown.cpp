#include "lifecycle/shutdown.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/files.hpp"
#include "base/link.hpp"
#include "comm/channels.hpp"
#include "diagnostics/report.hpp"
#include "file/sharers.hpp"
#include "mpi/quirks.hpp"
#include "p2p/probe.hpp"
#include "request/operation.hpp"
#include "rma/window.hpp"

namespace sluice::lifecycle {
namespace {

using namespace std::chrono_literals;

// A rank may wait here for hours while another writes its output, so it sleeps as the MPI would.
void doze_until(auto is_met) {
  constexpr auto kLongestNap = 1000us;
  auto idle_since = std::chrono::steady_clock::now();
  while (!is_met()) {
    const auto now = std::chrono::steady_clock::now();
    if (progress()) idle_since = now;
    std::this_thread::sleep_for(
        std::min<std::chrono::nanoseconds>((now - idle_since) / 8, kLongestNap));
  }
}

// An error means that a rank has died, and the survivors of a fault-tolerant job go on.
void await_all_ranks(const Channel& channel) {
  MPI_Request barrier = MPI_REQUEST_NULL;
  if (real::Ibarrier(channel.comm, &barrier) != MPI_SUCCESS) return;
  int complete = 0;
  doze_until([&] {
    return real::Test(&barrier, &complete, MPI_STATUS_IGNORE) != MPI_SUCCESS || complete != 0;
  });
}

// Where Open MPI tolerates faults, a barrier can wait for ever for a rank that has died.
bool tolerates_faults() {
  const auto* const is_enabled = static_cast<const bool*>(sluice_mpi_object("ompi_ftmpi_enabled"));
  return is_enabled != nullptr && *is_enabled;
}

void await_own_sends(Lifetime lifetime) {
  doze_until([&] {
    const Lock lock;
    return std::ranges::none_of(open_channels(), [&](const auto& channel) {
      return channel->lifetime == lifetime && channel->is_sending();
    });
  });
}

void forget_everything(Lifetime lifetime) {
  forget_tracked(lifetime);
  {
    const Lock lock;
    abandon_tasks(lifetime);
    p2p::forget_matched_heads(lifetime);
    rma::forget_windows(lifetime);
    file::forget_files(lifetime);
    forget_communicators(lifetime);
    if (lifetime == Lifetime::world) release_world_channel();
  }
  close_unused_channels();
}

bool is_tcp_connection(int descriptor) {
  int protocol = 0;
  socklen_t protocol_size = sizeof protocol;
  sockaddr_storage peer{};
  socklen_t peer_size = sizeof peer;
  return getsockopt(descriptor, SOL_SOCKET, SO_PROTOCOL, &protocol, &protocol_size) == 0 &&
         protocol == IPPROTO_TCP &&
         getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &peer_size) == 0;
}

bool has_tcp_connection() {
  return std::ranges::any_of(names_in("/proc/self/fd"), [](const std::string& name) {
    return is_tcp_connection(std::atoi(name.c_str()));
  });
}

// Sluice's last barrier leaves the ranks in just the state that the race needs. No message can tell
// that a rank has stopped polling, so such a job pauses for a moment.
void let_peers_stop_polling() {
  if (quirk::kRacesInFinalize && has_tcp_connection()) std::this_thread::sleep_for(250ms);
}

}  // namespace

void end_world() {
  if (const auto world = world_channel(); tolerates_faults()) {
    await_own_sends(Lifetime::world);
  } else {
    deliver_report(*world);
    // After this no receive is left but those whose requests were freed, and their senders stay.
    await_all_ranks(*world);
    doze_until([&] {
      const Lock lock;
      // The ranks of another job take no part in these barriers, so they get what is owed first.
      return std::ranges::none_of(open_channels(), [&](const auto& channel) {
        return channel->lifetime == Lifetime::world &&
               (channel->is_receiving() || (channel != world && channel->is_sending()));
      });
    });
    await_all_ranks(*world);
  }
  forget_everything(Lifetime::world);
  let_peers_stop_polling();
}

void end_sessions() {
  await_own_sends(Lifetime::session);
  forget_everything(Lifetime::session);
}

}  // namespace sluice::lifecycle
