#include "transfer/control.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "mpi/failure.hpp"
#include "mpi/status.hpp"

namespace sluice {

ControlStream::Interest::Interest(ControlStream& stream, Awaited awaited, Signal& signal)
    : stream_(stream), signal_(signal) {
  stream.interests_[static_cast<int>(awaited)].push_back(*this);
  stream.grant_credit_if_due();
  stream.read_wanted_.raise();
}

Signal::Wait ControlStream::Interest::next() {
  check(stream_.error_);
  return signal_.next();
}

Task ControlStream::offer_now(const Descriptor& descriptor) {
  assert(has_credit());
  offers_.push_back({Control::Kind::offer, 0, descriptor});
  return send_packet();
}

void ControlStream::offer(const Descriptor& descriptor) {
  offers_.push_back({Control::Kind::offer, 0, descriptor});
  flush();
}

void ControlStream::tell(Control::Kind kind, std::uint64_t serial, int tag, Count bytes) {
  answers_.push_back({kind, tag, {.serial = serial, .bytes = bytes}});
  flush_soon();
}

std::size_t ControlStream::capacity() const {
  return std::min((wire_.limits.least_limit - sizeof(Header)) / sizeof(Control),
                  std::tuple_size_v<decltype(Packet::controls)>);
}

// Offers go first, so that one which is sent with credit is in this very packet. A failure means
// that the other rank is dead, which is for the transfers to report.
Task ControlStream::send_packet() {
  const Header header{std::exchange(free_slots_, 0), offer_packets_reported_ = offer_packets_read_};
  const bool has_offers = !offers_.empty() && has_room_for_offers();
  const std::size_t offers = has_offers ? std::min(offers_.size(), capacity()) : 0;
  const std::size_t answers = std::min(answers_.size(), capacity() - offers);
  std::vector<char> packet(sizeof header + (offers + answers) * sizeof(Control));
  std::memcpy(packet.data(), &header, sizeof header);
  for (std::size_t i = 0; i < offers + answers; ++i) {
    std::deque<Control>& queue = i < offers ? offers_ : answers_;
    std::memcpy(&packet[sizeof header + i * sizeof(Control)], &queue.front(), sizeof(Control));
    queue.pop_front();
  }
  if (has_offers) ++offer_packets_sent_;

  Pending sending(wire_.group());
  if (sending.start(real::Isend, packet.data(), narrow(std::ssize(packet)), MPI_BYTE, wire_.peer,
                    kControlTag, wire_.comm) != MPI_SUCCESS) {
    co_return;
  }
  const Counted in_flight(packets_in_flight_);
  co_await sending.completion();
}

void ControlStream::flush() {
  while (!answers_.empty() || (!offers_.empty() && has_room_for_offers())) {
    spawn(send_packet(), wire_.lifetime);
  }
}

void ControlStream::flush_soon() {
  if (!std::exchange(is_flush_due_, true)) spawn(flush_after_round(), wire_.lifetime);
}

Task ControlStream::flush_after_round() {
  co_await Yield();
  is_flush_due_ = false;
  flush();
}

// The offer that this rank waits for cannot leave the other rank until that hears from this one.
void ControlStream::grant_credit_if_due() {
  if (offer_packets_read_ - offer_packets_reported_ == kMostUnreadOffers &&
      !interests_[static_cast<int>(Awaited::offer)].empty()) {
    spawn(send_packet(), wire_.lifetime);
  }
}

Task ControlStream::read_packets() {
  try {
    Packet packet{};
    Pending reading(wire_.group());
    for (;;) {
      while (std::ranges::all_of(interests_, &List<Interest>::empty)) co_await read_wanted_.next();
      check(reading.start(real::Irecv, &packet,
                          narrow(static_cast<Count>(sizeof(Header) + capacity() * sizeof(Control))),
                          MPI_BYTE, wire_.peer, kControlTag, wire_.comm));
      co_await reading.completion();
      check(reading.error());
      handle(packet, bytes_in(reading.status()));
      co_await Yield();  // To those who have heard what they waited for.
      grant_credit_if_due();
    }
  } catch (const Failure& failure) {
    error_ = failure.error;
  } catch (const std::bad_alloc&) {
    error_ = MPI_ERR_NO_MEM;
  }
  for (const List<Interest>& all : interests_) {
    for (Interest* one = all.front(); one != nullptr; one = all.after(*one)) one->signal_.raise();
  }
}

void ControlStream::handle(const Packet& packet, Count bytes) {
  const std::span controls(packet.controls.data(), (bytes - sizeof(Header)) / sizeof(Control));
  if (!controls.empty() && controls.front().kind == Control::Kind::offer) ++offer_packets_read_;
  offer_packets_confirmed_ = packet.header.offer_packets_read;
  reader_.take_back(packet.header.free_slots);
  for (const Control& control : controls) reader_.hear(control);
  if (!offers_.empty()) flush();
}

}  // namespace sluice
