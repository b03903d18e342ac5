#include "mpi/ceiling.hpp"

#include "base/link.hpp"
#include "base/text.hpp"

namespace sluice {

const Network& network() {
  static const Network found = [] {
    Network narrowest;
    sluice_network(&narrowest);
    return narrowest;
  }();
  return found;
}

std::string origin_of(Count limit, const Limits& agreed) {
  if (limit == agreed.given_limit) return "SLUICE_LIMIT";
  if (limit == agreed.gpu_limit) return "SLUICE_GPU_LIMIT";
  if (limit != agreed.host_limit) return "the staging of GPU memory";
  if (limit == settings().limit) return "the default";
  if (limit != network().ceiling) return "the ceiling of another rank's network";
  return text("the ceiling of ", network().name.data());
}

std::string account_of_limit(const Limits& agreed) {
  const auto& [ceiling, name] = network();
  const std::string origin = origin_of(agreed.host_limit, agreed);
  std::string limit = text("the limit is ", agreed.host_limit, " bytes, from ", origin);
  if (!network().is_known() || origin.ends_with(name.data())) return limit;
  return text(limit, "; ", name.data(),
              ceiling == kHuge ? " has no ceiling" : text(" carries ", ceiling));
}

std::string warning_of_ceiling(const Limits& agreed) {
  return text("SLUICE_LIMIT is ", agreed.host_limit, " bytes, but ", network().name.data(),
              " carries at most ", network().ceiling,
              ", so a longer message may end the job. Unset SLUICE_LIMIT, or lower it.");
}

}  // namespace sluice
