#include "p2p/outgoing.hpp"

#include "mpi/status.hpp"
#include "progress/async.hpp"

namespace sluice::p2p {
namespace {

using Kind = Notice::Kind;

// MPIs complete small sends before they are received, and many programs rely on it without
// knowing. So Sluice buffers what the MPI might have, within a budget.
constexpr Count kLargestEagerMessage = 256 * kKiB;
constexpr Count kEagerBytes = 32 * kMiB;
constexpr int kEagerMessages = 16384;

// An answer normally follows the head at once, and makes the notice that it matched unnecessary.
constexpr std::chrono::milliseconds kAnswerDelay(20);

Count bytes_in_copies = 0;

bool is_sent_from_copy(const Departure& departure, const Communicator& communicator) {
  const Count size = departure.data.size();
  // Without a driver, nothing would send the tail while the program blocks in its next call.
  return departure.mode == Mode::buffered ||
         (departure.mode == Mode::standard && has_async_progress && size <= kLargestEagerMessage &&
          bytes_in_copies + size <= kEagerBytes &&
          communicator.channel->open_offers.size() < kEagerMessages &&
          (gpu::stages(gpu::Path::ordinary) || !gpu::is_on_device(departure.data)));
}

// A round takes time in proportion to the sends that are open. So once this many more are, every
// thread that sends waits for as long as the receivers are catching up.
constexpr std::size_t kBacklogStep = 256;

Task let_receivers_catch_up(Channel& channel) {
  const auto& open = channel.open_offers;
  channel.settled_backlog = std::min(channel.settled_backlog, open.size());
  if (open.size() < channel.settled_backlog + kBacklogStep) co_return;
  // Receivers that have kept up so far are more likely off their core than busy with other work.
  const auto wait = (channel.settled_backlog < kBacklogStep ? 5 : 1) * kAnswerDelay;
  const auto closed = [&] { return channel.offers_made - open.size(); };
  for (bool is_catching_up = true; is_catching_up && open.size() > kBacklogStep / 4;) {
    const auto closed_before = closed();
    const Deadline patience(wait);
    co_await Until([&] { return closed() > closed_before || patience.has_passed(); });
    is_catching_up = closed() > closed_before;
  }
  channel.settled_backlog = open.size();
}

}  // namespace

std::shared_ptr<Outgoing> Outgoing::post(std::shared_ptr<Communicator> communicator,
                                         const Departure& departure) {
  auto outgoing = std::make_shared<Outgoing>(std::move(communicator));
  outgoing->send_head(departure);
  spawn(deliver(outgoing));
  return outgoing;
}

Outgoing::Outgoing(std::shared_ptr<Communicator> communicator)
    : communicator_(std::move(communicator)) {
  ++communicator_->open_sends;
}

Outgoing::~Outgoing() { end(); }

void Outgoing::send_head(const Departure& departure) {
  Communicator& comm = *communicator_;
  const auto send = [&](auto function, const Block& block) {
    const View& view = head_view_.emplace(block);
    pass_on(head_.start(function, view.buffer, view.count, view.type, departure.dest, departure.tag,
                        comm.handle));
  };
  Block data = departure.data;
  const bool has_tail = data.size() >= comm.limit();
  if (has_tail && is_sent_from_copy(departure, comm)) take_copy(data);
  Block head = slice(data, 0, std::min(data.size(), comm.limit()));
  staged_head_ = gpu::Stage::for_transfer(head);
  staged_head_.fetch();
  // The small half of a Sendrecv.
  if (!has_tail) return send(real::Isend, head);

  offer_.envelope = {comm.key, comm.shape.rank, departure.tag};
  head = marked_head(head, mix(mix(comm.key, departure.dest), departure.tag));
  // The offer goes first, so that it is there when a probe sees the head.
  proposal_.emplace(*comm.channel, comm.peer(departure.dest), offer_,
                    slice(data, comm.limit(), data.size()));
  try {
    // Synchronous, so that its completion tells that some receive has matched it.
    send(real::Issend, head);
  } catch (const Reported&) {
    proposal_->tell(Kind::withdraw);
    throw;
  }
}

Block Outgoing::marked_head(Block head, Key envelope_key) {
  constexpr Count kWord = sizeof offer_.mark;
  gpu::pack(slice(head, 0, kWord), &offer_.first_word);
  Channel& channel = *communicator_->channel;
  offer_.mark = offer_.first_word;
  while (!channel.open_marks.insert(mix(envelope_key, offer_.mark)).second) {
    offer_.mark = mix(offer_.mark, channel.offers_made);
  }
  open_mark_ = mix(envelope_key, offer_.mark);
  if (offer_.mark == offer_.first_word) return head;
  const bool is_copy = staged_head_ || copy_.data() != nullptr;
  // No MPI takes a datatype that is partly on the host and partly on a GPU.
  if (!is_copy && !gpu::is_on_device(head) && !OwnedTypes::are_too_many_for(head.size())) {
    return sequence({bytes_at(address_of(&offer_.mark), kWord), slice(head, kWord, head.size())});
  }
  if (!is_copy) {
    staged_head_ = gpu::Stage::packed(head);
    staged_head_.fetch();
    head = staged_head_.host();
  }
  unpack(&offer_.mark, slice(head, 0, kWord));
  return head;
}

Task Outgoing::deliver(std::shared_ptr<Outgoing> self) {
  try {
    if (self->proposal_) co_await self->await_answer();
    if (!self->proposal_ || self->proposal_->replies.answer->kind == Kind::accept) {
      const Task tail = self->proposal_ ? self->proposal_->send() : Task();
      co_await self->head_.completion();
      if (self->proposal_) Meter::count(self->communicator_->limit());
      co_await tail;
    }
  } catch (...) {
    if (self->is_released_) throw;
    self->error_ = std::current_exception();
  }
  self->end();
}

Task Outgoing::await_answer() {
  Replies& replies = proposal_->replies;
  const Deadline answer_due(kAnswerDelay);
  bool has_told = false;
  const auto has_news = [&] {
    return !has_told && head_.done() && (is_cancelled_ || answer_due.has_passed());
  };
  while (true) {
    co_await Until([&] { return replies.answer || replies.asked || replies.keep || has_news(); });
    if (replies.answer) co_return;
    replies.asked = false;
    if (std::exchange(replies.keep, false) && !is_released_) take_copy(proposal_->data);
    if (has_told) continue;
    has_told = head_.test();
    if (!has_told) {
      proposal_->tell(Kind::unmatched);
    } else if (is_cancelled_ && was_cancelled(head_.status())) {
      proposal_->tell(Kind::withdraw);
      is_released_ = true;
    } else {
      proposal_->tell(Kind::matched);
    }
  }
}

void Outgoing::take_copy(Block& data) {
  copy_ = gpu::copy_of(data);
  data = copy_.block();
  bytes_in_copies += data.size();
  is_released_ = true;
}

void Outgoing::end() {
  if (!communicator_) return;
  is_released_ = true;
  head_.abandon();
  head_view_.reset();
  staged_head_ = {};
  proposal_.reset();
  if (open_mark_) communicator_->channel->open_marks.erase(*open_mark_);
  bytes_in_copies -= copy_.block().size();
  copy_ = {};
  --communicator_->open_sends;
  communicator_.reset();
}

Task Outgoing::release(MPI_Status& status) {
  if (is_released_ && proposal_) co_await let_receivers_catch_up(*communicator_->channel);
  co_await Until([this] { return is_released_; });
  if (error_) std::rethrow_exception(error_);
  if (is_cancelled_ && head_.done() && was_cancelled(head_.status())) {
    real::Status_set_cancelled(&status, 1);
  }
}

void Outgoing::cancel() {
  if (is_released_) return;
  is_cancelled_ = true;
  head_.cancel();
}

}  // namespace sluice::p2p
