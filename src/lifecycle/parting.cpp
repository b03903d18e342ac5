#include "lifecycle/parting.hpp"

#include <dirent.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <chrono>
#include <cstdlib>
#include <memory>
#include <thread>

#include "mpi/quirks.hpp"

namespace sluice::lifecycle {
namespace {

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
  const std::unique_ptr<DIR, int (*)(DIR*)> descriptors(opendir("/proc/self/fd"), closedir);
  while (const dirent* entry = descriptors ? readdir(descriptors.get()) : nullptr) {
    if (entry->d_name[0] != '.' && is_tcp_connection(std::atoi(entry->d_name))) return true;
  }
  return false;
}

}  // namespace

void let_peers_stop_polling() {
  if (quirk::kRacesInFinalize && has_tcp_connection()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

}  // namespace sluice::lifecycle
