#include "p2p/listener.hpp"

#include <array>
#include <unordered_map>

namespace sluice::p2p {
namespace {

struct Listeners {
  std::unordered_map<Envelope, List<Listener>, Envelope::Hash> by_pattern;
  std::uint64_t made = 0;
};

Listeners& listeners() { return immortal<Listeners>(); }

std::array<Envelope, 4> patterns_covering(const Envelope& envelope) {
  const auto [context, source, tag] = envelope;
  return {envelope, Envelope{context, MPI_ANY_SOURCE, tag}, Envelope{context, source, MPI_ANY_TAG},
          Envelope{context, MPI_ANY_SOURCE, MPI_ANY_TAG}};
}

}  // namespace

Listener::Listener(const Envelope& pattern)
    : pattern_(pattern), alike_(listeners().by_pattern[pattern]), number_(listeners().made++) {
  alike_.push_back(*this);
}

Listener::~Listener() {
  const Lock lock;
  unlink();
  gone.raise();
  if (alike_.empty()) listeners().by_pattern.erase(pattern_);
}

std::uint64_t Listener::made() { return listeners().made; }

Listener* Listener::covering(const Envelope& envelope, std::uint64_t made) {
  for (const Envelope& pattern : patterns_covering(envelope)) {
    const auto alike = listeners().by_pattern.find(pattern);
    if (alike == listeners().by_pattern.end()) continue;
    if (Listener* const first = alike->second.front(); first->number_ < made) return first;
  }
  return nullptr;
}

}  // namespace sluice::p2p
