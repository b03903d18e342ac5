// One-sided calls. They run no code on the target, so splitting them is the origin's own matter.
#pragma once

#include "gpu/driver.hpp"
#include "mpi/call.hpp"
#include "progress/async.hpp"

namespace sluice::rma {

// Call before the MPI starts.
void prepare_mpi();

bool gpus_do_not_matter(const auto& /*call*/) { return !gpu::may_matter(); }

// Not all of Open MPI's components call its hook while they synchronise, so Sluice polls there.
bool is_idle(const auto& call) {
  return gpus_do_not_matter(call) && !is_busy.load(std::memory_order_relaxed);
}

bool has_nothing_to_poll(const auto& call) { return is_idle(call) && !work_may_come_unasked(); }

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
