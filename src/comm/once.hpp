// Messages that many ranks would print alike. Unlike warn_once(), these may be long, and are out
// before any rank goes on to a call that may end the job. The price is a pause, once a call site.
#pragma once

#include <string_view>

namespace sluice {

enum class Detail { call_site, backtrace };

// Prints the message unless another rank has had the same topic at the same call site.
void say_once(std::string_view call, std::string_view topic, std::string_view message,
              Detail detail);

}  // namespace sluice
