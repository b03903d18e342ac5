// The spellings of settings. Each parser ignores case and surrounding blanks.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/count.hpp"

namespace sluice {

// Zero stands for unset in both.
using Size = Count;
using Duration = std::chrono::milliseconds;

std::string_view trimmed(std::string_view spelling);

// Trimmed, and in lower case.
std::string normalised(std::string_view spelling);

std::string in_capitals(std::string_view spelling);

// 65536, 64k, 64KiB or 1.5 GB. k and KiB are 1024 bytes and kB is 1000; likewise M, G and T.
std::optional<Size> parse_size(std::string_view spelling);

// 90, 1.5s, 500ms, 2m, 1h30m, 10:00 or 00:10:00. A bare number counts seconds.
std::optional<Duration> parse_duration(std::string_view spelling);

std::optional<bool> parse_switch(std::string_view spelling);

// The position of the spelling among choices written as a|b|c.
std::optional<int> parse_choice(std::string_view spelling, std::string_view choices);

// The name that takes the fewest edits to reach.
std::string_view nearest(std::string_view misspelt, const std::vector<std::string_view>& names);

// Whether so few edits reach the name that it was probably meant.
bool is_slip_for(std::string_view misspelt, std::string_view name);

}  // namespace sluice
