#include "p2p/calls.hpp"

#include "comm/channels.hpp"
#include "datatype/view.hpp"
#include "p2p/exchange.hpp"
#include "request/relay.hpp"
#include "wrapped/repair.hpp"

namespace sluice::p2p {
namespace {

bool is_small_on(const Communicator& communicator, const auto& call) {
  return call.can_forward() && weight(call) < communicator.limit();
}

template <class Args>
int one_way(Call<Args> call, Access access, auto describe) {
  call.count = Repair::of(call, call.buf, call.count, call.type, access);
  // Staging is a local matter, and needs no communicator that Sluice knows.
  if (weight(call) < threshold) return forward_staged(call, access);
  auto communicator = communicator_for(call);
  if (is_small_on(*communicator, call)) return forward_staged(call, access);
  const auto exchange = std::make_shared<Exchange>(call, std::move(communicator));
  describe(*exchange, call.count);
  return launch(exchange);
}

template <class Args>
int both_ways(const Call<Args>& call, auto describe) {
  const auto communicator = communicator_for(call);
  const auto exchange = std::make_shared<Exchange>(call, communicator);
  describe(*exchange);
  if (is_small_on(*communicator, call) && exchange->bytes_to_stage() == 0) return call.forward();
  return launch(exchange);
}

}  // namespace

int send_in_mode(Call<args::Send> call, Mode mode) {
  return one_way(call, Access::read, [&](Exchange& exchange, Count count) {
    exchange.sends({call.buf, count, call.type, call.dest, call.tag}, mode);
  });
}

int receive(Call<args::Recv> call) {
  return one_way(call, Access::write, [&](Exchange& exchange, Count count) {
    exchange.receives({call.buf, count, call.type, call.source, call.tag});
  });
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
    exchange.sends_from_copy();
  });
}

int matched_receive(Call<args::Mrecv> call) {
  require(call.message != nullptr, MPI_ERR_ARG);
  call.room = Repair::of(call, call.buf, call.room, call.type, Access::write);
  const bool may_hold_head = bytes_of(call.room, call.type) >= threshold;
  const Block room = may_hold_head ? layout_of(call.buf, call.room, call.type) : Block{};

  std::shared_ptr<Exchange> exchange;
  {
    const Lock lock;
    // A head that does not fit is left for the MPI to truncate, and its offer to be retired.
    MatchedHead matched = take_matched_head(*call.message);
    if (matched.listener && room.size() >= matched.communicator->limit()) {
      exchange = std::make_shared<Exchange>(call, matched.communicator);
      exchange->receives(std::move(matched), room, call.message);
    }
  }
  if (exchange) return launch(exchange);
  if (!may_hold_head) return forward_staged(call, Access::write);

  const Block front = slice(room, 0, std::min(room.size(), widest_limit()));
  const View enough(front);
  call.buf = enough.buffer;
  call.room = enough.count;
  call.type = enough.type;
  // Decoding the view's type would leave a cached layout on it: see free_with_layout.
  return forward_staged(call, [&](Call<args::Mrecv>& staged, gpu::Shadows& shadows) {
    shadows.add(staged.buf, front, false, gpu::Shadows::kAsReceived);
  });
}

}  // namespace sluice::p2p
