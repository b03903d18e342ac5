// This rank's transfers to and from one other rank of a channel.
#pragma once

#include "transfer/control.hpp"
#include "transfer/inbox.hpp"
#include "transfer/outbox.hpp"

namespace sluice {

class Peer final : ControlStream::Reader, Immovable {
 public:
  explicit Peer(const Wire& its_wire) : wire(its_wire) {}

  [[nodiscard]] bool is_sending() const { return !outbox.is_empty() || control.is_sending(); }

  const Wire wire;
  ControlStream control{wire, *this};
  Outbox outbox{wire, control};
  Inbox inbox{wire, control};

 private:
  void hear(const Control& heard) override {
    heard.kind < Control::Kind::send_chunks ? inbox.hear(heard) : outbox.hear(heard);
  }

  void take_back(std::uint64_t slots) override { outbox.take_back(slots); }
};

}  // namespace sluice
