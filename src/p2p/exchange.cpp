#include "p2p/exchange.hpp"

#include "datatype/decode.hpp"
#include "log/say.hpp"
#include "mpi/status.hpp"

namespace sluice::p2p {

void validate_envelope(const Communicator& communicator, int peer, int tag, bool wildcards) {
  require(communicator.shape.has_peer(peer) || peer == MPI_PROC_NULL ||
              (wildcards && peer == MPI_ANY_SOURCE),
          MPI_ERR_RANK);
  require(tag >= 0 || (wildcards && tag == MPI_ANY_TAG), MPI_ERR_TAG);
}

void Exchange::sends(const Half& half, Mode mode) {
  validate_envelope(*communicator_, half.peer, half.tag, false);
  if (half.peer == MPI_PROC_NULL) return;
  departure_ = {layout_of(half.buffer, half.count, half.type), half.peer, half.tag, mode};
}

void Exchange::receives(const Half& half) {
  validate_envelope(*communicator_, half.peer, half.tag, true);
  arrival_ = half;
  if (half.peer == MPI_PROC_NULL) return;
  Block room = layout_of(half.buffer, half.count, half.type);
  if (room.size() >= communicator_->limit()) {
    room_ = std::move(room);
  } else {
    shadows.add(arrival_->buffer, arrival_->count, arrival_->type, Access::write);
  }
}

void Exchange::receives(MatchedHead matched, Block room, MPI_Message* message) {
  matched_ = std::move(matched);
  room_ = std::move(room);
  message_ = message;
}

void Exchange::sends_from_copy() {
  if (!departure_ || arrival_->peer == MPI_PROC_NULL) return;
  copy_ = gpu::copy_of(departure_->data);
  departure_->data = copy_.block();
}

Count Exchange::bytes_to_stage() const {
  const auto staged = [](const Block& data) {
    return gpu::must_stage(data, gpu::Path::ordinary) ? data.size() : 0;
  };
  return shadows.bytes() + staged(room_) + (departure_ ? staged(departure_->data) : 0);
}

void Exchange::begin() {
  if (const Count bytes = bytes_to_stage(); bytes > 0) log_staged(call.name, bytes);
  begin_receive();
  if (incoming_) attend(incoming_->complete(status_));
  if (!departure_) return;
  if (const Count bytes = departure_->data.size(); bytes >= communicator_->limit()) {
    log_split(call.name, bytes, communicator_->limit());
  }
  try {
    outgoing_ = Outgoing::post(communicator_, *departure_);
  } catch (...) {
    if (incoming_) incoming_->cancel();
    if (real_request != MPI_REQUEST_NULL) real::Cancel(&real_request);
    throw;
  }
  attend(outgoing_->release(status_));
}

void Exchange::begin_receive() {
  if (message_ != nullptr) {
    incoming_.emplace(std::move(matched_), room_, message_);
  } else if (room_.count != 0) {
    incoming_.emplace(*communicator_, room_, arrival_->peer, arrival_->tag);
  } else if (arrival_ && arrival_->peer == MPI_PROC_NULL) {
    status_.MPI_SOURCE = MPI_PROC_NULL;
  } else if (arrival_) {
    pass_on(real::Irecv(arrival_->buffer, saturate<int>(arrival_->count), arrival_->type,
                        arrival_->peer, arrival_->tag, communicator_->handle, &real_request));
  }
}

void Exchange::request_cancellation() {
  if (outgoing_) outgoing_->cancel();
  if (incoming_) incoming_->cancel();
}

void Exchange::real_call_completed(const MPI_Status& status) {
  const Lock lock;
  status_ = status;
}

}  // namespace sluice::p2p
