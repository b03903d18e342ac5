// Sets of ranks as text: "0-3,8,16-64:16", where 16 is a stride.
#pragma once

#include <string>
#include <vector>

namespace sluice::hang {

std::string spelt_ranks(std::vector<int> ranks);

// "rank 3" or "ranks 0-2,4", cut short if it would fill a line.
std::string named_ranks(const std::vector<int>& ranks);

}  // namespace sluice::hang
