// The bugs of the bare MPIs. A test describes what it is about to do, and steers round a match.
// RANKS_DARE names a line of the table that is not to be steered round.
#pragma once

#include <string>

bool bare_bug(const std::string& situation);
