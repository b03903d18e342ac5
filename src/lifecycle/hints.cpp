#include "lifecycle/hints.hpp"

#include "mpi/failure.hpp"
#include "settings/limits.hpp"

namespace sluice::lifecycle {

OrderedHints::OrderedHints(MPI_Info& hints) {
  constexpr const char* kOvertaking = "mpi_assert_allow_overtaking";
  if (!looks_valid(hints, MPI_INFO_NULL) || only_checks) return;
  int length = 0;
  int is_given = 0;
  pass_on(real::Info_get_valuelen(hints, kOvertaking, &length, &is_given));
  if (is_given == 0) return;
  pass_on(real::Info_dup(hints, &copy_));
  hints = copy_;
  real::Info_set(copy_, kOvertaking, "false");
}

OrderedHints::~OrderedHints() {
  if (copy_ != MPI_INFO_NULL) real::Info_free(&copy_);
}

}  // namespace sluice::lifecycle
