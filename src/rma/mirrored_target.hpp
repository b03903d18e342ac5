// A call to a window that has a mirror goes to the mirror, and marks what it writes in the mask.
//
// Cost: a second Put of as many bytes for each write, and a wait until the target has refreshed the
// mirror for this epoch.
#pragma once

#include <optional>

#include "rma/target.hpp"
#include "rma/window.hpp"

namespace sluice::rma {

// Under the Lock. Returns the mirror that holds the target's data, if any, and aims the call at it.
std::optional<Region> redirect_to_mirror(Target& target, const Window& window);

void await_mirror(const Target& target);
void mark_written(const Target& target, const Region& mirror, Chunks::Range range);

}  // namespace sluice::rma
