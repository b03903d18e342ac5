#include "transfer/route.hpp"

#include "gpu/copy.hpp"

namespace sluice {

Failure truncation(Count bytes, Count room) {
  return {MPI_ERR_TRUNCATE, text("a message of ", bytes, " bytes was truncated to the ", room,
                                 " that the receive has room for. Pass a larger buffer.")};
}

Task Route::send(int peer, Block data, int tag) const {
  if (outcome_.error != MPI_SUCCESS) data = {};
  Transfer transfer(channel_.peer(peer).outbox, {context_, channel_.rank, tag}, std::move(data),
                    class_of(outcome_.error));
  co_await transfer.send();
}

Task Route::receive_and_count(int peer, Block room, int tag, Count* bytes) const {
  const auto offer = channel_.peer(peer).inbox.next_offer({context_, peer, tag});
  co_await offer->describe();
  const Descriptor& descriptor = offer->descriptor;
  if (outcome_.error != MPI_SUCCESS) {
    room = {};
  } else if (descriptor.error != MPI_SUCCESS) {
    outcome_ = {descriptor.error, ""};  // The rank where it began has explained it.
  } else if (descriptor.bytes > room.size()) {
    outcome_ = truncation(descriptor.bytes, room.size());
  }
  if (bytes != nullptr) *bytes = std::min(descriptor.bytes, room.size());
  co_await offer->receive(std::move(room));
}

void Route::expect_length(Count bytes, Count room) const {
  if (outcome_.error != MPI_SUCCESS || bytes == room) return;
  outcome_ = {MPI_ERR_TRUNCATE, text(bytes, " bytes came where ", room, " were due. Give a piece ",
                                     "the same length where it is sent and where it is received.")};
}

Task Route::receive_exactly(int peer, Block room, int tag) const {
  Count bytes = 0;
  co_await receive_and_count(peer, room, tag, &bytes);
  expect_length(bytes, room.size());
}

Task Route::copy_exactly(Block data, Block room) const {
  expect_length(data.size(), room.size());
  if (outcome_.error == MPI_SUCCESS && data.size() > 0) co_await gpu::copying(data, room);
}

Task Route::exchange(int dest, Block data, int source, Block room) const {
  const Task receiving = receive(source, std::move(room));
  co_await send(dest, std::move(data));
  co_await receiving;
}

}  // namespace sluice
