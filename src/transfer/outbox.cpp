#include "transfer/outbox.hpp"

#include <list>

#include "log/say.hpp"
#include "transfer/chunk.hpp"

namespace sluice {
namespace {

Count chunk_for(const Wire& wire, bool is_on_device, bool is_staged) {
  // Small enough that the first and last copy, which overlap nothing, are a small part of a
  // message.
  constexpr Count kStagedChunk = 2 * kMiB;
  return std::min({wire.limits.chunk(Work::transfer, is_on_device && !is_staged),
                   wire.limits.shared_limit, is_staged ? kStagedChunk : kHuge});
}

// The receiver's error may end the job before the sender's own call gets to explain.
void name_cause_first(const std::exception_ptr& failure) {
  static bool has_named = false;
  if (std::exchange(has_named, true)) return;
  try {
    std::rethrow_exception(failure);
  } catch (const Failure& cause) {
    say(text("a message is cut short: ", cause.explanation));
  }
}

class ChunkSender {
 public:
  ChunkSender(const Wire& wire, const Descriptor& descriptor, Block data, bool is_copied)
      : wire_(wire),
        tag_(wire.tag_of(descriptor.serial)),
        data_(std::move(data)),
        window_(descriptor, is_copied) {}

  // Does all that needs no waiting.
  void advance() {
    for (; !sent.empty() && sent.front().request.done(); sent.pop_front()) {
      check(sent.front().request.error());
      Meter::count(sent.front().data.size());
      if (unsent != nullptr) unsent->tail -= sent.front().data.size();
    }
    while (window_.has_room(fetching.size() + sent.size())) {
      const auto [first, last] = window_.next();
      Chunk& chunk = fetching.emplace_back(wire_, slice(data_, first, last));
      attempt(failure, [&] {
        chunk.stage_if_needed(wire_);
        chunk.stage.start_fetch();
      });
      if (!chunk.stage) post_fetched();
    }
    post_fetched();
  }

  std::list<Chunk> fetching;  // From the GPU.
  std::list<Chunk> sent;
  std::exception_ptr failure;
  Unsent* unsent = nullptr;

 private:
  void post_fetched() {
    while (!fetching.empty() && (failure || fetching.front().stage.is_settled())) {
      Chunk& chunk = fetching.front();
      attempt(failure, [&] { chunk.stage.wait(); });
      if (failure) {
        name_cause_first(failure);
        chunk.data = {};  // Which tells the receiver.
      }
      // Eager chunks complete unreceived, so one synchronous chunk a window holds the sender back.
      unconfirmed_ = unconfirmed_ < window_.depth() ? unconfirmed_ + 1 : 0;
      chunk.post(unconfirmed_ == 0 ? real::Issend : real::Isend, wire_, tag_);
      if (window_.is_short()) chunk.request.watch();
      sent.splice(sent.end(), fetching, fetching.begin());
    }
  }

  const Wire& wire_;
  int tag_;
  Block data_;
  ChunkWindow window_;
  Count unconfirmed_ = 0;
};

}  // namespace

// A transfer's place in the queue, and then its hold on a tag.
class Outbox::Ticket : public Link {
 public:
  explicit Ticket(Outbox& outbox) : outbox_(outbox) {
    outbox.queued_.push_back(*this);
    outbox.admit();
  }

  ~Ticket() {
    unlink();
    if (!is_admitted) return;
    --outbox_.open_count_;
    descriptor_has_left();
  }

  [[nodiscard]] std::uint64_t serial() const { return number; }

  void descriptor_has_left() {
    if (!std::exchange(has_descriptor_left_, true)) --outbox_.descriptors_in_flight_;
    outbox_.admit();
  }

  bool is_admitted = false;
  std::uint64_t number = 0;
  Signal admission;

 private:
  Outbox& outbox_;
  bool has_descriptor_left_ = false;
};

// A burst of sends posts only its first transfers at once, and the rest from rounds. So its heads
// arrive together, and the receiving MPI need not search past thousands of them for each chunk.
void Outbox::admit() {
  constexpr int kBurst = 64;
  while (!queued_.empty() && descriptors_in_flight_ < kBurst && open_count_ < wire_.chunk_tags) {
    Ticket& ticket = *queued_.front();
    while (wire_.holder_of_tag(open_, next_serial_) != nullptr) ++next_serial_;
    ticket.number = next_serial_++;
    ticket.is_admitted = true;
    ++descriptors_in_flight_;
    ++open_count_;
    open_.push_back(ticket);
    ticket.admission.raise();
  }
}

Task Outbox::send(Descriptor descriptor, Block data, Pending* head, Unsent* unsent) {
  const bool is_on_device = gpu::is_on_device(data);
  const bool is_staged = is_on_device && gpu::stages(gpu::Path::ordinary);
  descriptor.bytes = data.size();
  descriptor.chunk = chunk_for(wire_, is_on_device, is_staged);

  Ticket ticket(*this);
  // One that was admitted before this has yet to be resumed, and descriptors must keep their order.
  if (!ticket.is_admitted) {
    co_await ticket.admission.next();
  } else if (ticket.serial() != last_posted_ + 1) {
    co_await Yield();
  }
  descriptor.serial = last_posted_ = ticket.serial();
  Pending announcement(wire_.group());
  check(announcement.start(real::Isend, &descriptor, narrow(sizeof descriptor), MPI_BYTE,
                           wire_.peer, kDescriptorTag, wire_.comm));
  announcement.watch();
  const bool is_copied = is_staged || !data.is_dense();
  ChunkSender chunks(wire_, descriptor, std::move(data), is_copied);
  chunks.unsent = unsent;
  const bool follows_head = head != nullptr && requests_are_scarce();
  if (!follows_head) chunks.advance();
  co_await announcement.completion();
  check(announcement.error());
  ticket.descriptor_has_left();
  if (follows_head) co_await head->completion();

  for (chunks.advance(); !chunks.fetching.empty() || !chunks.sent.empty(); chunks.advance()) {
    if (chunks.fetching.empty()) {
      co_await chunks.sent.front().request.completion();
    } else {
      co_await Until([&] { return chunks.fetching.front().stage.is_settled(); });
    }
  }
  if (chunks.failure) std::rethrow_exception(chunks.failure);
}

}  // namespace sluice
