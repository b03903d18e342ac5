#include <list>

#include "log/say.hpp"
#include "transfer/chunk.hpp"

namespace sluice {
namespace {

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
  ChunkSender(const Wire& wire, const Descriptor& descriptor, const Demand& demand, Block data)
      : wire_(wire),
        demand_(demand),
        data_(std::move(data)),
        window_(descriptor, !data_.is_dense() || gpu::must_stage(data_, gpu::Path::ordinary)) {}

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

  [[nodiscard]] bool may_post() const { return !fetching.empty() && posted_bytes_ < demand_.bytes; }

  std::list<Chunk> fetching;  // From the GPU, or not yet asked for.
  std::list<Chunk> sent;
  std::exception_ptr failure;
  Unsent* unsent = nullptr;

 private:
  void post_fetched() {
    while (may_post() && (failure || fetching.front().stage.is_settled())) {
      Chunk& chunk = fetching.front();
      posted_bytes_ += chunk.data.size();
      attempt(failure, [&] { chunk.stage.wait(); });
      if (failure) {
        name_cause_first(failure);
        chunk.data = {};  // Which tells the receiver.
      }
      chunk.post(real::Isend, wire_, demand_.tag);
      if (window_.is_short()) chunk.request.watch();
      sent.splice(sent.end(), fetching, fetching.begin());
    }
  }

  const Wire& wire_;
  const Demand& demand_;
  Block data_;
  ChunkWindow window_;
  Count posted_bytes_ = 0;
};

}  // namespace

Task send_chunks(const Wire& wire, const Descriptor& descriptor, Demand& demand, Block data,
                 Unsent* unsent) {
  ChunkSender chunks(wire, descriptor, demand, std::move(data));
  chunks.unsent = unsent;
  for (chunks.advance(); !chunks.fetching.empty() || !chunks.sent.empty(); chunks.advance()) {
    if (chunks.may_post()) {
      co_await Until([&] { return chunks.fetching.front().stage.is_settled(); });
    } else if (!chunks.sent.empty()) {
      co_await chunks.sent.front().request.completion();
    } else {
      co_await demand.more->next();
    }
  }
  if (chunks.failure) std::rethrow_exception(chunks.failure);
}

}  // namespace sluice
