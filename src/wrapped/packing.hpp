// Packing above 2 GiB, with sizes and positions that wrapped, and in device memory.
#pragma once

#include <climits>

#include "datatype/size.hpp"
#include "gpu/driver.hpp"

namespace sluice::local {

bool is_plain_packing(const auto& call) {
  return !gpu::may_matter() && !call.position.is_null() && call.position.get() >= 0;
}

bool packs_into_int(const auto& call) { return bytes_of(call.length, call.type) <= INT_MAX; }

int pack(Call<args::Pack> call);
int unpack(Call<args::Unpack> call);
int pack_size(Call<args::PackSize> call);
int pack_external(Call<args::PackExternal> call);
int unpack_external(Call<args::UnpackExternal> call);
int pack_external_size(Call<args::PackExternalSize> call);

}  // namespace sluice::local
