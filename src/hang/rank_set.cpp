#include "hang/rank_set.hpp"

#include <algorithm>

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

std::string named_ranks(const std::vector<int>& ranks) {
  constexpr std::size_t kLongest = 48;
  const std::string spelt = spelt_ranks(ranks);
  if (spelt.find_first_of(",-") == std::string::npos) return "rank " + spelt;
  if (spelt.size() <= kLongest) return "ranks " + spelt;
  return text("ranks ", spelt.substr(0, spelt.rfind(',', kLongest)), ",... (", ranks.size(), ")");
}

}  // namespace sluice::hang
