// One-sided calls. They run no code on the target, so splitting them is the origin's own matter.
#pragma once

#include "gpu/driver.hpp"
#include "mpi/call.hpp"

namespace sluice::rma {

// Call before the MPI starts.
void prepare_mpi();

bool gpus_do_not_matter(const auto& /*call*/) { return !gpu::may_matter(); }

int put(Call<args::Put> call);
int get(Call<args::Get> call);
int accumulate(Call<args::Accumulate> call);
int get_accumulate(Call<args::GetAccumulate> call);
int fetch_and_op(Call<args::FetchAndOp> call);
int compare_and_swap(Call<args::CompareAndSwap> call);

int create(Call<args::WinCreate> call);
int allocate(Call<args::WinAllocate> call);
int create_dynamic(Call<args::WinCreateDynamic> call);
int attach(Call<args::WinAttach> call);
int detach(Call<args::WinDetach> call);
int get_attribute(Call<args::WinGetAttr> call);
int free(Call<args::WinFree> call);

int fence(Call<args::WinFence> call);
int post(Call<args::WinPost> call);
int wait(Call<args::WinAll> call);
int test(Call<args::WinTest> call);
int complete_all(Call<args::WinAll> call);
int complete_one(Call<args::WinOne> call);
int lock(Call<args::WinLock> call);
int lock_all(Call<args::WinFence> call);
int unlock(Call<args::WinOne> call);
int unlock_all(Call<args::WinAll> call);

}  // namespace sluice::rma
