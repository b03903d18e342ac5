#include "hang/rank_set.hpp"

#include <algorithm>
#include <cstdio>

#include "base/text.hpp"

namespace sluice::hang {

std::string spelt_ranks(std::vector<int> ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  std::string spelt;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    const int stride = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 1;
    while (last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == stride) ++last;
    if (stride > 1 && last - first < 3) last = first;
    spelt += text(first > 0 ? "," : "", ranks[first]);
    if (last > first) spelt += text("-", ranks[last], stride > 1 ? text(":", stride) : "");
  }
  return spelt;
}

std::vector<int> ranks_in(std::string_view spelt) {
  std::vector<int> ranks;
  while (!spelt.empty()) {
    const std::string run(spelt.substr(0, spelt.find(',')));
    spelt.remove_prefix(std::min(run.size() + 1, spelt.size()));
    int first = 0;
    int last = 0;
    int stride = 1;
    if (std::sscanf(run.c_str(), "%d-%d:%d", &first, &last, &stride) < 2) last = first;
    for (int rank = first; rank <= last; rank += std::max(stride, 1)) ranks.push_back(rank);
  }
  return ranks;
}

std::string named_ranks(const std::vector<int>& ranks) {
  constexpr std::size_t kLongest = 48;
  const std::string spelt = spelt_ranks(ranks);
  if (spelt.find_first_of(",-") == std::string::npos) return "rank " + spelt;
  if (spelt.size() <= kLongest) return "ranks " + spelt;
  return text("ranks ", spelt.substr(0, spelt.rfind(',', kLongest)), ",... (", ranks.size(), ")");
}

}  // namespace sluice::hang
