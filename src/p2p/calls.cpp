#include "p2p/calls.hpp"

#include "comm/channels.hpp"
#include "datatype/view.hpp"
#include "mpi/status.hpp"
#include "p2p/exchange.hpp"
#include "progress/async.hpp"
#include "request/relay.hpp"
#include "wrapped/repair.hpp"
#include "wrapped/sizes.hpp"

namespace sluice::p2p {
namespace {

// A blocking call that polls serves split messages far sooner than the helper thread would.
bool must_poll(const CallInfo& call) { return call.form == Form::blocking && program_must_poll(); }

int send_polling(const Call<args::Send>& call, Mode mode) {
  MPI_Request request = MPI_REQUEST_NULL;
  pass_on((mode == Mode::synchronous ? real::Issend : real::Isend)(
      call.buf, narrow(call.count), call.type, call.dest, call.tag, call.comm, &request));
  return wait_with_progress(&request);
}

// With nothing else pending, a receive is the MPI's own, clamped, and a look at its status.
int receive_alone(const Call<args::Recv>& call, std::shared_ptr<Communicator> communicator,
                  Block room) {
  const Limits& limits = communicator->limits();
  MPI_Status own_status{};
  MPI_Status& status = call.status != MPI_STATUS_IGNORE ? *call.status : own_status;
  pass_on(unswallowed(real::Recv, pointer_to(room.offset),
                      narrow(std::min(room.count, limits.shared_limit)), MPI_BYTE, call.source,
                      call.tag, call.comm, &status));
  if (!limits.is_head(bytes_in(status))) return MPI_SUCCESS;
  const auto exchange = std::make_shared<Exchange>(call, std::move(communicator));
  exchange->receives_tail(std::move(room), status);
  return launch(exchange);
}

template <class Args>
int both_ways(const Call<Args>& call, auto describe) {
  const auto exchange = std::make_shared<Exchange>(call, communicator_for(call));
  describe(*exchange);
  if (call.can_forward() && exchange->is_plain() && !must_poll(call)) return call.forward();
  return launch(exchange);
}

}  // namespace

int send_in_mode(Call<args::Send> call, Mode mode) {
  const bool polls = must_poll(call) && mode != Mode::buffered;
  if (polls && can_go_as_it_is(call)) return send_polling(call, mode);
  call.count = Repair::of(call, call.buf, call.count, call.type, Access::read);
  // Staging is a local matter, and needs no communicator that Sluice knows.
  if (weight(call) < threshold && !polls) return forward_staged(call, Access::read);
  auto communicator = communicator_for(call);
  const bool is_on_device =
      gpu::may_matter() && gpu::is_on_device(layout_of(call.buf, call.count, call.type));
  if (!polls && !decide(call, communicator->limits(), is_on_device).is_split) {
    return is_on_device ? forward_staged(call, Access::read) : call.forward();
  }
  const auto exchange = std::make_shared<Exchange>(call, std::move(communicator));
  exchange->sends({call.buf, call.count, call.type, call.dest, call.tag}, mode);
  return launch(exchange);
}

int receive(Call<args::Recv> call) {
  call.count = Repair::of(call, call.buf, call.count, call.type, Access::write);
  const Count bytes = weight(call);
  auto communicator = bytes >= threshold ? communicator_for(call) : nullptr;
  if (!communicator || bytes < communicator->limits().shortest_head()) {
    if (must_poll(call) && looks_valid(call.type, MPI_DATATYPE_NULL)) {
      await_message(call.source, call.tag, call.comm);
    }
    return forward_staged(call, Access::write);
  }
  if (call.form == Form::blocking && !is_busy && !program_is_threaded()) {
    Block room = layout_of(call.buf, call.count, call.type);
    if (room.is_dense() && !communicator->limits().is_head(bytes) &&
        !(gpu::may_matter() && gpu::is_on_device(room))) {
      return receive_alone(call, std::move(communicator), std::move(room));
    }
  }
  const auto exchange = std::make_shared<Exchange>(call, std::move(communicator));
  exchange->receives({call.buf, call.count, call.type, call.source, call.tag});
  return launch(exchange);
}

int sendrecv(Call<args::Sendrecv> call) {
  Repair repair(call);
  call.sendcount = repair.buffer(call.sendbuf, call.sendcount, call.sendtype, Access::read);
  call.recvcount = repair.buffer(call.recvbuf, call.recvcount, call.recvtype, Access::write);
  repair.approve();
  return both_ways(call, [&](Exchange& exchange) {
    exchange.sends({call.sendbuf, call.sendcount, call.sendtype, call.dest, call.sendtag});
    exchange.receives({call.recvbuf, call.recvcount, call.recvtype, call.source, call.recvtag});
  });
}

int sendrecv_replace(Call<args::SendrecvReplace> call) {
  call.count = Repair::of(call, call.buf, call.count, call.type, Access::write);
  return both_ways(call, [&](Exchange& exchange) {
    exchange.sends({call.buf, call.count, call.type, call.dest, call.sendtag});
    exchange.receives({call.buf, call.count, call.type, call.source, call.recvtag});
    if (!exchange.is_plain() || must_poll(call) || !call.can_forward())
      exchange.keeps_what_it_sends();
  });
}

int matched_receive(Call<args::Mrecv> call) {
  call.room = Repair::of(call, call.buf, call.room, call.type, Access::write);
  const bool may_hold_head = bytes_of(call.room, call.type) >= threshold;
  const Block room = layout_of(call.buf, call.room, call.type);

  std::shared_ptr<Exchange> exchange;
  {
    const Lock lock;
    MatchedHead matched = take_matched_head(*call.message);
    if (matched.offer) {
      const Descriptor& descriptor = matched.offer->descriptor;
      if (room.size() >= payload_in_head(matched.communicator->limits(), descriptor)) {
        exchange = std::make_shared<Exchange>(call, matched.communicator);
        exchange->receives(std::move(matched.offer), room, call.message);
      } else {  // The MPI truncates the head.
        spawn(matched.offer->discard(), matched.communicator->channel->lifetime);
      }
    }
  }
  if (exchange) return launch(exchange);
  if (!may_hold_head) return forward_staged(call, Access::write);

  const Block front = slice(room, 0, std::min(room.size(), widest_limit()));
  const View enough(front);
  call.buf = enough.buffer;
  call.room = enough.count;
  call.type = enough.type;
  call.exceeds_gpu_limit = front.size() > local_limits().gpu_limit;
  // Decoding the view's type would leave a cached layout on it: see free_with_layout.
  return forward_staged(call, [&](Call<args::Mrecv>& staged, gpu::Shadows& shadows) {
    shadows.add(staged.buf, front, false, gpu::Shadows::kAsReceived);
  });
}

}  // namespace sluice::p2p
