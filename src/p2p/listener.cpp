#include "p2p/listener.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

namespace sluice::p2p {
namespace {

struct Listeners {
  std::unordered_map<Envelope, List<Listener>, Envelope::Hash> by_pattern;
  std::uint64_t made = 0;
  std::size_t wildcards = 0;

  Listener* first_with(const Envelope& pattern) const {
    const auto entry = by_pattern.find(pattern);
    return entry != by_pattern.end() ? entry->second.front() : nullptr;
  }
};

Listeners& listeners() { return immortal<Listeners>(); }

bool is_wild(const Envelope& pattern) {
  return pattern.source == MPI_ANY_SOURCE || pattern.tag == MPI_ANY_TAG;
}

std::array<Envelope, 4> patterns_covering(const Envelope& envelope) {
  const auto [context, source, tag] = envelope;
  return {envelope, Envelope{context, MPI_ANY_SOURCE, tag}, Envelope{context, source, MPI_ANY_TAG},
          Envelope{context, MPI_ANY_SOURCE, MPI_ANY_TAG}};
}

}  // namespace

Listener::Listener(const Envelope& pattern)
    : pattern_(pattern), alike_(listeners().by_pattern[pattern]), number_(listeners().made++) {
  alike_.push_back(*this);
  if (is_wild(pattern_)) ++listeners().wildcards;
}

Listener::~Listener() {
  unlink();
  if (is_wild(pattern_)) --listeners().wildcards;
  if (alike_.empty()) listeners().by_pattern.erase(pattern_);
}

Listener* Listener::earlier_for(const Envelope& envelope) const {
  // The nearest, so that each of a long row wakes only the next.
  if (Listener* const previous = alike_.before(*this)) return previous;
  if (listeners().wildcards == 0) return nullptr;
  for (const Envelope& pattern : patterns_covering(envelope)) {
    Listener* const first = listeners().first_with(pattern);
    if (first != nullptr && first->number_ < number_) return first;
  }
  return nullptr;
}

bool Listener::any_covers(const Envelope& envelope) {
  return std::ranges::any_of(patterns_covering(envelope), [](const Envelope& pattern) {
    return listeners().first_with(pattern) != nullptr;
  });
}

}  // namespace sluice::p2p
