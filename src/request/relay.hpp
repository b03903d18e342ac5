// An operation built around one call to the real MPI, in the form in which the program made it.
#pragma once

#include "datatype/decode.hpp"
#include "log/say.hpp"
#include "mpi/status.hpp"
#include "request/operation.hpp"

namespace sluice {

class Relay : public Operation {
 public:
  using Operation::Operation;

  // Takes the call with its arguments as the real MPI is to get them.
  template <class Args>
  int run(Call<Args> rewritten) {
    MPI_Status status = empty_status();
    has_arrays = Call<Args>::kHasArrays;
    rewritten.request = &real_request;
    rewritten.status = &status;
    if (shadows.bytes() > 0) log_staged(call.name, shadows.bytes());
    if (!call.is_persistent()) prepare();
    if (call.support != Support::none && takes_part_in_real_call()) pass_on(rewritten.forward());
    if (call.form == Form::blocking) finish_real_call(status);
    return launch(shared_from_this());
  }

 protected:
  virtual void prepare() { shadows.fetch(); }
  [[nodiscard]] virtual bool takes_part_in_real_call() const { return true; }

  void begin() override {}

  void restart_real_request() override {
    prepare();
    if (real_request != MPI_REQUEST_NULL) pass_on(real::Start(&real_request));
  }
};

std::shared_ptr<Communicator> communicator_of(const auto& call) {
  if constexpr (requires { call.comm; }) return recall(call.comm);
  return nullptr;
}

// Forwards a small call, with shadows for those of its buffers that add(call, shadows) finds to
// need one.
template <class Args>
int forward_staged(Call<Args> call, auto add) {
  gpu::Shadows shadows(gpu::path_of(call));
  if (gpu::may_matter()) add(call, shadows);
  if (shadows.bytes() == 0) return call.forward();
  const auto relay = std::make_shared<Relay>(call, communicator_of(call));
  relay->shadows = std::move(shadows);
  return relay->run(call);
}

// The same for a call with one buffer.
template <class Args>
int forward_staged(const Call<Args>& call, Access access) {
  return forward_staged(call, [&](Call<Args>& copy, gpu::Shadows& shadows) {
    if constexpr (requires { copy.room; }) {
      shadows.add(copy.buf, copy.room, copy.type, access);
    } else {
      shadows.add(copy.buf, copy.count, copy.type, access);
    }
  });
}

}  // namespace sluice
