// What two ranks tell each other about their transfers, in one ordered stream each way. A rank
// reads it only while it waits for something. So it sends only what the other waits for, and a few
// packets of offers beyond that: some transports stall once a few dozen messages are unexpected.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>

#include "transfer/descriptor.hpp"

namespace sluice {

struct Control {
  enum class Kind : std::int32_t {
    // From the sender of a transfer.
    offer,
    head_matched,
    head_unmatched,
    // From its receiver.
    send_chunks,  // Receives are posted for that many bytes, counted from the transfer's start.
    drop,
    tell_when_matched,
    tell_if_matched,
  };

  Kind kind;
  std::int32_t tag;       // For the chunks.
  Descriptor descriptor;  // All but an offer give only the serial number, and the bytes to send.
};

class ControlStream : Immovable {
 public:
  class Reader {
   public:
    virtual void hear(const Control& control) = 0;
    virtual void take_back(std::uint64_t slots) = 0;

   protected:
    ~Reader() = default;
  };

  enum class Awaited { offer, answer };

  // Keeps the stream read while it lives. If the stream fails, the signal is raised.
  class Interest : public Link {
   public:
    Interest(ControlStream& stream, Awaited awaited, Signal& signal);

    // Throws if the stream has failed.
    Signal::Wait next();

   private:
    friend ControlStream;

    ControlStream& stream_;
    Signal& signal_;
  };

  ControlStream(const Wire& wire, Reader& reader) : wire_(wire), reader_(reader) {}

  // Whether an offer would leave at once.
  [[nodiscard]] bool has_credit() const { return offers_.empty() && has_room_for_offers(); }

  // Needs credit. Ends when the offer has left, and must not be destroyed before.
  Task offer_now(const Descriptor& descriptor);

  // Leaves as soon as there is credit.
  void offer(const Descriptor& descriptor);

  // Leaves at the end of the round, with the others of that round.
  void tell(Control::Kind kind, std::uint64_t serial, int tag = 0, Count bytes = 0);

  // The other rank hears of it with the next packet.
  void give_back(int slot) {
    if (slot != kNoSlot) free_slots_ |= std::uint64_t{1} << slot;
  }

  [[nodiscard]] bool is_sending() const { return packets_in_flight_ > 0 || is_flush_due_; }

 private:
  static constexpr std::uint64_t kMostUnreadOffers = 12;  // In packets.

  struct Header {
    std::uint64_t free_slots;
    std::uint64_t offer_packets_read;
  };

  struct Packet {
    Header header;
    std::array<Control, 16> controls;
  };

  [[nodiscard]] bool has_room_for_offers() const {
    return offer_packets_sent_ - offer_packets_confirmed_ < kMostUnreadOffers;
  }
  [[nodiscard]] std::size_t capacity() const;

  Task send_packet();
  void flush();
  void flush_soon();
  Task flush_after_round();
  void grant_credit_if_due();
  Task read_packets();
  void handle(const Packet& packet, Count bytes);

  const Wire& wire_;
  Reader& reader_;

  std::deque<Control> offers_;
  std::deque<Control> answers_;
  std::uint64_t free_slots_ = 0;
  std::uint64_t offer_packets_sent_ = 0;
  std::uint64_t offer_packets_confirmed_ = 0;
  std::uint64_t offer_packets_read_ = 0;
  std::uint64_t offer_packets_reported_ = 0;
  int packets_in_flight_ = 0;
  bool is_flush_due_ = false;

  std::array<List<Interest>, 2> interests_;  // By what they await.
  Signal read_wanted_;
  int error_ = MPI_SUCCESS;
  Task reading_ = read_packets();
};

// The chunks of a transfer that its sender may send so far.
struct Demand {
  int tag = 0;
  Count bytes = 0;
  std::optional<ControlStream::Interest> more;  // Until that is all of them.
};

}  // namespace sluice
