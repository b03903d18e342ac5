#include "p2p/calls.hpp"

#include "comm/channels.hpp"
#include "datatype/view.hpp"
#include "p2p/exchange.hpp"
#include "wrapped/repair.hpp"

namespace sluice::p2p {
namespace {

// Has `describe` set up an exchange, unless the call is small on its own communicator.
template <class Args>
int split(const Call<Args>& call, auto describe) {
  auto communicator = communicator_for(call);
  if (call.can_forward() && weight(call) < communicator->limit()) return call.forward();
  const auto exchange = std::make_shared<Exchange>(call, std::move(communicator));
  describe(*exchange);
  return launch(exchange);
}

}  // namespace

int send_in_mode(Call<args::Send> call, Mode mode) {
  call.count = Repair::of(call, call.buf, call.count, call.type, Access::read);
  return split(call, [&](Exchange& exchange) {
    exchange.sends({call.buf, call.count, call.type, call.dest, call.tag}, mode);
  });
}

int receive(Call<args::Recv> call) {
  call.count = Repair::of(call, call.buf, call.count, call.type, Access::write);
  return split(call, [&](Exchange& exchange) {
    exchange.receives({call.buf, call.count, call.type, call.source, call.tag});
  });
}

int sendrecv(Call<args::Sendrecv> call) {
  Repair repair(call);
  call.sendcount = repair.buffer(call.sendbuf, call.sendcount, call.sendtype, Access::read);
  call.recvcount = repair.buffer(call.recvbuf, call.recvcount, call.recvtype, Access::write);
  repair.approve();
  return split(call, [&](Exchange& exchange) {
    exchange.sends({call.sendbuf, call.sendcount, call.sendtype, call.dest, call.sendtag});
    exchange.receives({call.recvbuf, call.recvcount, call.recvtype, call.source, call.recvtag});
  });
}

int sendrecv_replace(Call<args::SendrecvReplace> call) {
  call.count = Repair::of(call, call.buf, call.count, call.type, Access::write);
  return split(call, [&](Exchange& exchange) {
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
  if (!may_hold_head) return call.forward();

  const View enough(slice(room, 0, std::min(room.size(), widest_limit())));
  call.buf = enough.buffer;
  call.room = enough.count;
  call.type = enough.type;
  return call.forward();
}

}  // namespace sluice::p2p
