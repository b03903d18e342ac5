// The bugs of the bare MPIs. A test describes what it is about to do, and steers round a match.
#pragma once

#include <string>

bool bare_bug(const std::string& situation);
