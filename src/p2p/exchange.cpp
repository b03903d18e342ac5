#include "p2p/exchange.hpp"

#include "datatype/decode.hpp"
#include "log/say.hpp"
#include "mpi/quirks.hpp"
#include "mpi/status.hpp"
#include "p2p/buffered.hpp"
#include "p2p/truncation.hpp"
#include "progress/async.hpp"
#include "triage/decision.hpp"

namespace sluice::p2p {

void validate_envelope(const Communicator& communicator, int peer, int tag, bool wildcards) {
  require(communicator.shape.has_peer(peer) || peer == MPI_PROC_NULL ||
              (wildcards && peer == MPI_ANY_SOURCE),
          MPI_ERR_RANK);
  require(
      (tag >= 0 && tag <= communicator.channel->highest_tag) || (wildcards && tag == MPI_ANY_TAG),
      MPI_ERR_TAG);
}

void await_message(int source, int tag, MPI_Comm comm) {
  for (int found = 0; found == 0 && program_must_poll(); poll_now_and_then()) {
    pass_on(unswallowed(real::Iprobe, source, tag, comm, &found, MPI_STATUS_IGNORE));
  }
}

void Exchange::sends(const Half& half, Mode mode) {
  validate_envelope(*communicator_, half.peer, half.tag, false);
  if (half.peer == MPI_PROC_NULL) return;
  Block data = layout_of(half.buffer, half.count, half.type);
  require(data.count == 0 || !is_null_buffer(span_of(data)), MPI_ERR_BUFFER);
  const bool is_on_device = gpu::is_on_device(data);
  const bool is_split = is_split_message(data.size(), communicator_->limits(), is_on_device);
  split_at_ = message_limit(communicator_->limits(), is_on_device);
  departure_ = {std::move(data), half.peer, half.tag, mode, is_split};
  if (!call.is_persistent()) copy_if_buffered();
}

// Before begin(), which has the Lock.
void Exchange::copy_if_buffered() {
  if (departure_ && departure_->mode == Mode::buffered) copy_ = gpu::copy_of(departure_->data);
}

void Exchange::receives(const Half& half) {
  validate_envelope(*communicator_, half.peer, half.tag, true);
  arrival_ = half;
  if (half.peer == MPI_PROC_NULL) return;
  Block room = layout_of(half.buffer, half.count, half.type);
  if (room.size() >= communicator_->limits().shortest_head()) {
    room_ = std::move(room);
  } else {
    shadows.add(arrival_->buffer, arrival_->count, arrival_->type, Access::write);
  }
}

void Exchange::receives_tail(Block room, const MPI_Status& head) {
  room_ = std::move(room);
  arrived_head_ = head;
}

void Exchange::receives(std::shared_ptr<Offer> offer, Block room, MPI_Message* message) {
  matched_ = std::move(offer);
  room_ = std::move(room);
  message_ = message;
}

void Exchange::keeps_what_it_sends() {
  if (!departure_ || arrival_->peer == MPI_PROC_NULL) return;
  // Staging makes a copy anyway.
  if (!departure_->is_split && gpu::must_stage(departure_->data, gpu::Path::ordinary)) return;
  if (departure_->is_split && gpu::must_stage(room_, gpu::Path::host_only)) {
    departure_->unsent = &unsent_;
    return;
  }
  copy_ = gpu::copy_of(departure_->data);
  departure_->data = copy_.block();
}

Count Exchange::bytes_to_stage() const {
  if (!gpu::may_matter()) return 0;
  const Limits& limits = communicator_->limits();
  const Count room = std::min(room_.size(), limits.shared_limit);
  const bool stages_room = gpu::must_stage(room_, gpu::path_for(room, limits));
  const bool stages_data = departure_ && gpu::must_stage(departure_->data, gpu::Path::ordinary);
  return shadows.bytes() + (stages_room ? room_.size() : 0) +
         (stages_data ? departure_->data.size() : 0);
}

void Exchange::begin() {
  if (const Count bytes = bytes_to_stage(); bytes > 0) log_staged(call.name, bytes);
  if (!receives_blocking()) begin_receive();
  if (incoming_) attend(incoming_->complete(status_));
  if (!departure_) return;
  if (departure_->is_split) log_split(call.name, departure_->data.size(), split_at_);
  if (departure_->mode == Mode::buffered) {
    return send_buffered(communicator_, *departure_, std::move(copy_));
  }
  try {
    outgoing_.emplace(communicator_, *departure_);
  } catch (...) {
    if (incoming_) incoming_->cancel();
    if (real_request != MPI_REQUEST_NULL) real::Cancel(&real_request);
    throw;
  }
  attend(outgoing_->complete(status_));
}

void Exchange::begin_receive() {
  if (message_ != nullptr) {
    incoming_.emplace(*communicator_, room_).post(std::move(matched_), message_);
  } else if (arrived_head_) {
    incoming_.emplace(*communicator_, room_).adopt(*arrived_head_);
  } else if (room_.count != 0) {
    incoming_.emplace(*communicator_, room_, unsent()).post(arrival_->peer, arrival_->tag);
  } else if (arrival_ && arrival_->peer == MPI_PROC_NULL) {
    status_.MPI_SOURCE = MPI_PROC_NULL;
  } else if (arrival_) {
    pass_on(real::Irecv(arrival_->buffer, saturate<int>(arrival_->count), arrival_->type,
                        arrival_->peer, arrival_->tag, communicator_->handle, &real_request));
  }
}

// Only the MPI's blocking receive is sure to take a truncation to the communicator's own handler.
bool Exchange::receives_blocking() const {
  return quirk::kRequestErrorsGoToWorld && call.form == Form::blocking && arrival_ &&
         arrival_->peer != MPI_PROC_NULL && room_.size() < communicator_->limits().shared_limit;
}

void Exchange::block() {
  if (!receives_blocking()) return;
  const auto [buffer, count, type, source, tag] = *arrival_;
  progress();
  await_message(source, tag, communicator_->handle);
  if (room_.count != 0) {
    incoming_.emplace(*communicator_, room_, unsent()).receive(source, tag);
    const Lock lock;
    return attend(incoming_->complete(status_));
  }
  MPI_Status status = empty_status();
  const int error = unswallowed(real::Recv, buffer, saturate<int>(count), type, source, tag,
                                communicator_->handle, &status);
  if (const Lock lock; error != MPI_SUCCESS) reported_error_ = error;
  finish_real_call(status);
}

void Exchange::request_cancellation() {
  if (outgoing_) outgoing_->cancel();
  if (incoming_) incoming_->cancel();
}

void Exchange::real_call_completed(const MPI_Status& status) {
  const Lock lock;
  status_ = status;
  // Now, since the call's send may wait for a rank that waits for this one to drop a tail.
  noting_truncation(reported_error_);
}

}  // namespace sluice::p2p
